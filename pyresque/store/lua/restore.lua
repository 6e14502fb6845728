-- Redis has forgotten a live worker, as after a flush: hold its jobs in hand again.
-- ARGV: token, seq, then a number, a queue and a payload for each.
local token, held = ARGV[1], own .. 'held:' .. ARGV[1]
allow_when_full()
-- Without a lease nobody could recover them. The worker will register again shortly.
if not call('ZSCORE', own .. 'leases', token) then return 0 end
if call('HSETNX', held, 'seq', ARGV[2]) == 1 then
  for at = 3, #ARGV, 3 do call('HSET', held, ARGV[at], pair(ARGV[at + 1], ARGV[at + 2])) end
end
return 1
