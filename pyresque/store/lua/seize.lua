-- use: held
-- Give a worker up, unless it has just renewed its lease. Replies with what it held.
local token, is_known_dead = ARGV[1], ARGV[2] == '1'
local expiry = call('ZSCORE', own .. 'leases', token)
allow_when_full()
if not expiry or (tonumber(expiry) > now and not is_known_dead) then return false end
call('ZADD', own .. 'leases', 0, token) -- should we die now, the next one finishes the work
call('HSET', own .. 'held:' .. token, 'seq', GIVEN_UP)
local claims = all_held(token)
-- What tells it so, if it comes back.
call('HSET', own .. 'gone:' .. token, 'at', now)
call('EXPIRE', own .. 'gone:' .. token, is_known_dead and 60 or 86400)
return {call('HMGET', own .. 'life:' .. token, 'worker', 'policies'), claims}
