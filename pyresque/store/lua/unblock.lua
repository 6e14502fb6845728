-- use: gates
-- Put the last jobs of a gate's line at the head of a queue, whatever room the gate has.
-- ARGV: the gate, then from the tail a digest of the entry and a queue. Replies with the count.
local line, done = own .. 'line:' .. ARGV[1], 0
allow_when_full()
for at = 2, #ARGV, 2 do
  local entry = call('LINDEX', line, -1)
  if not entry or redis.sha1hex(entry) ~= ARGV[at] then break end
  local lock, job = unpair(entry)
  local queue, raw = unpair(job)
  push(ARGV[at + 1], raw, 'LPUSH')
  call('RPOP', line)
  if lock ~= '' then call('HDEL', own .. 'passes:' .. lock, redis.sha1hex(raw)) end
  unmark_aside(raw)
  count_blocked(queue, -1)
  done = done + 1
end
return done
