-- use: gates
-- Move jobs from the head of a queue straight to lines that have formed already, without claiming
-- them. ARGV: the queue, then a digest and a gate for each. Replies with how many were moved.
local queue, moved = ARGV[1], 0
local key = ns .. 'queue:' .. queue
allow_when_full()
for i, raw in ipairs(call('LRANGE', key, 0, (#ARGV - 1) / 2 - 1)) do
  local digest, gate = ARGV[2 * i], ARGV[2 * i + 1]
  if redis.sha1hex(raw) ~= digest or (try('LLEN', own .. 'line:' .. gate) or 0) == 0
    or call('HEXISTS', own .. 'passes:' .. gate, digest) == 1 then
    break
  end
  call('RPUSH', own .. 'line:' .. gate, pair('', pair(queue, raw)))
  call('LPOP', key)
  mark_aside(raw)
  moved = i
end
if moved > 0 then count_blocked(queue, moved) end
return moved
