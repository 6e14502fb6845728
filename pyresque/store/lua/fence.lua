-- use: held
-- A worker's runner has ended. Void whatever it sent last, and list what it held.
local token, seq = unpack(ARGV)
allow_when_full()
if call('EXISTS', own .. 'gone:' .. token) == 1 or not call('ZSCORE', own .. 'leases', token) then
  return false
end
-- Never backwards: a copy that the network held up may come after the next runner has begun.
local held = own .. 'held:' .. token
if tonumber(seq) > tonumber(call('HGET', held, 'seq') or -1) then call('HSET', held, 'seq', seq) end
return all_held(token)
