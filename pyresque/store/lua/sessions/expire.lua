-- Closes the session of another process, unless it has just renewed its lease.
--
-- args:
--   session
--   is_known_dead:flag  close it even if its lease has not run out
-- reply:
--   worker              nothing if the session was left alone
--   parent
--   policies            its retry policies, as JSON
--   claims

local expiry = call('ZSCORE', keys.leases, args.session)
bypass_maxmemory()
if not expiry or (tonumber(expiry) > now and not args.is_known_dead) then return {} end
-- If the caller dies before it has recorded the jobs, the next process takes over at once.
call('ZADD', keys.leases, 0, args.session)
-- Leave a marker, so that a runner which was only frozen learns that its jobs were taken.
call('HSET', keys.expired(args.session), 'at', now)
call('EXPIRE', keys.expired(args.session), args.is_known_dead and Format.KEEP_MARK_OF_THE_DEAD or DAY)
local worker, parent, policies = unpack(call('HMGET', keys.session(args.session), 'worker', 'parent', 'policies'))
return {worker = worker or '', parent = parent, policies = policies, claims = close_session(args.session)}
