-- Replaces a scheduled job with an item for php-resque-scheduler. That scheduler makes up a new id,
-- so the job's status would read "waiting" for ever, and is removed.
--
-- args:
--   member
--   second
--   item
-- reply:
--   was_there
--   was_tracked

bypass_maxmemory()
if not call('ZSCORE', keys.scheduled, args.member) then return {} end
local job = scheduled_job(args.member)
local was_tracked = read_string(job.status_key) and true
add_delayed_item(args.second, args.item)
job.state = JobState.SCHEDULED
finish({job}, Verdict.REMOVED)
call('ZREM', keys.scheduled, args.member)
return {was_there = true, was_tracked = was_tracked}
