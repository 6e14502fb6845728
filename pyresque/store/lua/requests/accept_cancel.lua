-- Begins the first request, which is a cancel. The search for the job may be long, so that is left
-- for `take_cancels.lua` to hand out, and the requests behind it go on.
--
-- args:
--   request             its digest
--   id                  the request's
--   job_id
-- reply:
--   was_first

if not is_first_request(args.request) then return false end
begin_cancel(args.job_id)
call('ZADD', keys.requested_cancels, now, pair(args.id, args.job_id))
call('LPOP', keys.requests)
return true
