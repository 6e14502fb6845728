-- Ends the given jobs, wherever they are within one stretch of a queue.
--
-- args:
--   queue
--   verdict             cancelled or removed
--   first:number
--   last:number
--   entries[]           their payloads
-- reply:
--   count

local is_wanted, jobs = set_of(args.entries), {}
bypass_maxmemory()
take_from_list(keys.queue(args.queue), args.first, args.last, function(raw)
  if is_wanted[raw] then jobs[#jobs + 1] = job_of(args.queue, raw) end
  return is_wanted[raw]
end)
finish(jobs, args.verdict)
return #jobs
