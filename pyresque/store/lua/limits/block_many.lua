-- Moves jobs from the head of a queue straight to wait lists that have formed already, without
-- claiming them. It stops at the first job that might be allowed to start.
--
-- args:
--   queue
--   rules
--   jobs[digest, limit]  the head of the queue as the caller read it, each with its first limit
-- reply:
--   count

local key, count, limits = keys.queue(args.queue), 0, {}
bypass_maxmemory()
for i, raw in ipairs(read_some('LRANGE', key, 0, #args.jobs)) do
  local job, limit = job_of(args.queue, raw), args.jobs[i].limit
  if digest_of(job) ~= args.jobs[i].digest or (try('LLEN', keys.wait_list(limit)) or 0) == 0
    or reservation_of(job, limit) or is_being_cancelled(job) then
    break
  end
  block(job, limit, 'RPUSH')
  call('LPOP', key)
  count, limits[limit] = i, true
end
for limit in pairs(limits) do note_rules(limit, args.rules, false) end
return count
