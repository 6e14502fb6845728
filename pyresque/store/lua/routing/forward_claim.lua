-- Forwards a job that was claimed all the same, as it came between `forward.lua` and the fetch.
--
-- args:
--   session
--   number
--   template
-- reply:
--   warning             if the job cannot be moved, and is still held

local entry = call('HGET', keys.held(args.session), args.number)
if not entry then return false end
bypass_maxmemory()
local job = held_job(args.number, entry)
job.queue = note_target(job.queue, class_of(job.raw), args.template)
if not job.queue then return warning end
retry(job, 0)
let_go(keys.held(args.session), job)
return false
