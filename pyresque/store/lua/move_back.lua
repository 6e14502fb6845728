-- Put jobs at the head of another queue: all of them, or none if one has shifted.
-- ARGV, newest job first: its queue, its index from the tail, its digest, and where it goes.
local MARK, taken = 'pyresque: removed', {}
local function key(at) return ns .. 'queue:' .. ARGV[at] end
allow_when_full()
for at = 1, #ARGV, 4 do
  call('LLEN', key(at + 3)) -- any error comes before the first write
  local raw = call('LINDEX', key(at), ARGV[at + 1])
  if not raw or redis.sha1hex(raw) ~= ARGV[at + 2] then return 0 end
end
for at = 1, #ARGV, 4 do
  call('LPUSH', key(at + 3), call('LINDEX', key(at), ARGV[at + 1]))
  call('LSET', key(at), ARGV[at + 1], MARK)
  try('SADD', ns .. 'queues', ARGV[at + 3])
  taken[key(at)] = (taken[key(at)] or 0) + 1
end
for list, count in pairs(taken) do call('LREM', list, -count, MARK) end
return 1
