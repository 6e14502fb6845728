-- Opens a runner's session, with what another process needs in order to recover its jobs.
--
-- args:
--   parent              the worker's session
--   session
--   serial:number       grows with each request of the worker
--   is_new:flag         false if the runner is at work, and Redis has lost its session
-- reply:
--   is_open             false if Redis does not know the worker

local parent = keys.session(args.parent)
local worker, lease, place, policies, last_serial = unpack(
  call('HMGET', parent, 'worker', 'lease', 'place', 'policies', 'serial'))
-- A copy of this request that the network held up must not reopen a session that has ended since.
if not worker or args.serial <= tonumber(last_serial or 0) or is_expired(args.session) then
  return false
end
bypass_maxmemory()
call('HSET', parent, 'serial', args.serial)
call('ZADD', keys.leases, now + lease, args.session)
call('HSET', keys.session(args.session), 'parent', args.parent, 'worker', worker, 'lease', lease,
  'place', place or '', 'policies', policies or '{}')
-- A runner at work must find no `seq`, so that it notices the loss and restores its claims.
if args.is_new then call('HSETNX', keys.held(args.session), 'seq', 0) end
return true
