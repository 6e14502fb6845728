-- Starts a staged flow that no job has returned, under a tracked token of its own.
--
-- args:
--   payload             stands for the job that would have
--   staged
-- reply:
--   is_started

local job = job_of('', args.payload)
create_status(job.status_key)
if start_flow(job, args.staged) then return true end
delete(job.status_key)
return false
