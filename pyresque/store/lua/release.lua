-- use: waiting
-- Queue the retries and the tracked delayed jobs that are due.
local waiting = own .. 'waiting'
allow_when_full()
for _, member in ipairs(call('ZRANGEBYSCORE', waiting, '-inf', now, 'LIMIT', 0, 200)) do
  local queue, raw = open_member(member)
  if try('LLEN', ns .. 'queue:' .. queue) then
    push(queue, raw)
    call('ZREM', waiting, member)
    unmark_aside(raw)
  else
    call('ZADD', waiting, now + 1000, member)
  end
end
return warning
