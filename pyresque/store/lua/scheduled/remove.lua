-- Ends scheduled jobs.
--
-- args:
--   verdict             cancelled or removed
--   members[]
-- reply:
--   count

local jobs = {}
allow_when_full()
for _, member in ipairs(args.members) do
  if call('ZREM', keys.scheduled, member) == 1 then
    jobs[#jobs + 1] = scheduled_job(member)
    jobs[#jobs].state = JobState.SCHEDULED
  end
end
finish(jobs, args.verdict)
return #jobs
