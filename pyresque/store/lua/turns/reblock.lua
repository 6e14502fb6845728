-- For a handback: the jobs that are ahead go to a wait list, or the shares' jobs would end up in
-- front of them.
--
-- args:
--   queue
--   limit

bypass_maxmemory()
for _, raw in ipairs(jobs_ahead(args.queue, Format.MOST_SORTED)) do
  block(job_of(args.queue, raw), args.limit, 'RPUSH')
  call('LPOP', keys.queue(args.queue))
  call('ZADD', keys.limits, now, args.limit)
end
