-- Marks a job as cancelled that another kind of worker has killed and recorded as failed.
--
-- args:
--   queue
--   payload

finish({job_of(args.queue, args.payload)}, Verdict.CANCELLED)
