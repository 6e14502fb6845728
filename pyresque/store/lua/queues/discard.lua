-- Ends the next batch of the jobs that `clear.lua` took from a queue.
--
-- args:
--   name
-- reply:
--   left

local list, jobs = keys.cleared_queue(args.name), {}
for i, raw in ipairs(read_some('LRANGE', list, 0, 1000)) do jobs[i] = job_of('', raw) end
finish(jobs, Verdict.REMOVED)
call('LTRIM', list, #jobs, -1)
return call('LLEN', list)
