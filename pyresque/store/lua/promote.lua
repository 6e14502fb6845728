-- use: status
-- Replace the first items of `delayed:SECOND` with the jobs made from them, unless another
-- scheduler got there first. ARGV: second, count, digest of the items, then runs of jobs:
-- a list's name, a count, that many values, a count, that many status keys.
local second, taken, digest = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local key = ns .. 'delayed:' .. second
allow_when_full()
if taken > 0 and redis.sha1hex(table.concat(call('LRANGE', key, 0, taken - 1), '\n')) ~= digest then
  return {0}
end

local runs, at = {}, 4
while at <= #ARGV do
  local statuses_at = at + 2 + ARGV[at + 1]
  runs[#runs + 1] = {ARGV[at], at + 2, statuses_at}
  -- There is no rollback, so find a list of the wrong type before writing to any.
  if not try('LLEN', ns .. ARGV[at]) then return {0, ARGV[at]} end
  at = statuses_at + 1 + ARGV[statuses_at]
end
for _, run in ipairs(runs) do
  local list, first, statuses_at = unpack(run)
  call('RPUSH', ns .. list, unpack(ARGV, first, statuses_at - 1))
  if list == 'failed' then
    try('INCRBY', ns .. 'stat:failed', statuses_at - first)
  else
    try('SADD', ns .. 'queues', string.sub(list, #'queue:' + 1))
  end
  for i = 1, ARGV[statuses_at] do write_status(ARGV[statuses_at + i], false, WAITING, 'null') end
end
call('LTRIM', key, taken, -1)
-- A producer that adds to the list from now on also adds the timestamp again.
if call('EXISTS', key) == 0 then call('ZREM', ns .. 'delayed_queue_schedule', second) end
return {1}
