-- Returns jobs from one stretch of a wait list to the head of a queue, although it is not their turn.
--
-- args:
--   limit
--   first:number
--   last:number
--   jobs[entry, queue]
-- reply:
--   count

local queues = {}
for _, job in ipairs(args.jobs) do queues[job.entry] = is_list(job.queue) and job.queue end
bypass_maxmemory()
return take_from_list(keys.wait_list(args.limit), args.first, args.last, function(entry)
  if not queues[entry] then return false end
  local job = blocked_job(entry)
  unblock(job, queues[entry])
  call('HDEL', keys.reservations(args.limit), digest_of(job))
  return true
end)
