-- use: held
-- A worker's runner has ended. Void whatever it sent last, and list what it held.
local token, seq = unpack(ARGV)
allow_when_full()
if call('EXISTS', own .. 'gone:' .. token) == 1 or not call('ZSCORE', own .. 'leases', token) then
  return false
end
call('HSET', own .. 'held:' .. token, 'seq', seq)
return all_held(token)
