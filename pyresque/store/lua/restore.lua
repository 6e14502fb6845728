-- use: held
-- After a flush, a crash or a failover, Redis may have forgotten a runner's last exchanges. Hold
-- its jobs in hand again, and reply with those still held that it has long since let go of.
-- ARGV: token, seq, the seq of its last exchange, then a number, a queue and a payload for each.
local token, seq, last = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local held = own .. 'held:' .. token
allow_when_full()
local known = tonumber(call('HGET', held, 'seq') or -1)
-- Without a lease nobody could recover them. The worker will register again shortly.
if known > seq or not call('ZSCORE', own .. 'leases', token) then return {} end

local in_hand, strays = {}, {}
for at = 4, #ARGV, 3 do
  in_hand[tonumber(ARGV[at])] = true
  if known < last then call('HSET', held, ARGV[at], pair(ARGV[at + 1], ARGV[at + 2])) end
end
if known < last then call('HSET', held, 'seq', digits(seq - 1)) end
for _, claim in ipairs(all_held(token)) do
  if claim[1] < seq and not in_hand[claim[1]] then strays[#strays + 1] = claim end
end
return strays
