-- Ends scheduled jobs.
--
-- args:
--   verdict             cancelled or removed
--   members[]
-- reply:
--   count

local jobs = {}
bypass_maxmemory()
for _, member in ipairs(args.members) do
  if call('ZREM', keys.scheduled, member) == 1 then
    jobs[#jobs + 1] = scheduled_job(member)
    jobs[#jobs].state = JobState.SCHEDULED
  end
end
finish(jobs, args.verdict)
return #jobs
