-- Records one job of a runner that is gone.
--
-- args:
--   session
--   worker
--   number
--   verdict
--   data
--   delay
--   replies
--   reason
--   has_secret
-- reply:
--   verdict             the one that applied; nothing if another process was quicker

-- A later worker may have the same id, and then php-resque's keys for that id are not ours.
local owner = call('HGET', keys.session(args.session), 'parent') or args.session
local worker = call('HGET', keys.owners, args.worker) == owner and args.worker
local verdict, member = apply_outcome({session = args.session, worker = worker}, args)
if not verdict then return false end
if worker then delete(keys.working(worker)) end

-- Note where the job went, so that a runner which was only frozen can still report it complete.
if verdict ~= Verdict.CANCELLED and is_expired(args.session) then
  local place = member and 'waiting' or verdict == Verdict.FAILED and 'failed' or 'queue'
  call('HSET', keys.expired(args.session), args.number, pair(place, member or args.data))
end
return verdict
