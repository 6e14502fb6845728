-- use: gates
-- Cancel a job that stands in a gate's line.
local gate, entry = unpack(ARGV)
if call('LREM', own .. 'line:' .. gate, 1, entry) == 0 then return 0 end
local lock, job = unpair(entry)
local queue, raw = unpair(job)
count_blocked(queue, -1)
unmark_aside(raw)
mark_cancelled(raw)
if lock ~= '' then
  call('HDEL', own .. 'passes:' .. lock, redis.sha1hex(raw))
  advance(lock)
end
advance(gate)
return 1
