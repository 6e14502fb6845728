-- Queues a scheduled job before its time.
--
-- args:
--   member
--   queue
--   payload
-- reply:
--   was_there

bypass_maxmemory()
if not call('ZSCORE', keys.scheduled, args.member) then return false end
release(job_of(args.queue, args.payload), args.member)
return true
