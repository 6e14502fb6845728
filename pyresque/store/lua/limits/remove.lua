-- Ends the given jobs, wherever they are within one stretch of a wait list.
--
-- args:
--   limit
--   verdict             cancelled or removed
--   first:number
--   last:number
--   entries[]
-- reply:
--   count

local is_wanted, jobs = set_of(args.entries), {}
bypass_maxmemory()
take_from_list(keys.wait_list(args.limit), args.first, args.last, function(entry)
  if not is_wanted[entry] then return false end
  jobs[#jobs + 1] = blocked_job(entry)
  jobs[#jobs].state = JobState.BLOCKED
  return true
end)
finish(jobs, args.verdict)
advance(args.limit)
return #jobs
