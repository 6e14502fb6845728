-- use: gates
-- Jobs that a gate had called back to their queue, and that no worker took, rejoin its line at
-- the front. The whole line can then be handed back in its order.
local gate = ARGV[1]
local passes, called = own .. 'passes:' .. gate, {}
allow_when_full()
for _, pass in ipairs(call('HVALS', passes)) do
  local seen, queue = unpair(pass)
  if seen ~= IN_LINE then called[queue] = true end
end
for queue in pairs(called) do
  local key, found = ns .. 'queue:' .. queue, {}
  for _, raw in ipairs(try('LRANGE', key, 0, 999) or {}) do
    if call('HDEL', passes, redis.sha1hex(raw)) == 1 then found[#found + 1] = raw end
  end
  for i = #found, 1, -1 do
    call('LPUSH', own .. 'line:' .. gate, pair('', pair(queue, found[i])))
    call('LREM', key, 1, found[i])
    mark_aside(found[i])
    count_blocked(queue, 1)
  end
end
