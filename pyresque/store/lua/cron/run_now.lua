-- Enqueues an extra run of a recurring job, which its next tick will not overlap either.
--
-- args:
--   name
--   may_overlap:flag
--   queue
--   payload
-- reply:
--   unfinished          the id of the last run, if that is why nothing was queued

local key = keys.cron(args.name)
if not args.may_overlap and has_unfinished_run(key) then return call('HGET', key, 'id') end
start_run(key, job_of(args.queue, args.payload), true)
call('EXPIRE', key, 400 * DAY)
return false
