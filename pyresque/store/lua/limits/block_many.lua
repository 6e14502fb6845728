-- Moves jobs from the head of a queue straight to wait lists that have formed already, without
-- claiming them. It stops at the first job that might be allowed to start.
--
-- args:
--   queue
--   rules
--   jobs[digest, limit, hold]  the head of the queue as the caller read it, each with its first limit
--                       and its hold, or ''
-- reply:
--   count

local key, count, limits = keys.queue(args.queue), 0, {}
if takes_turns(args.queue) then return 0 end -- They would pass the earlier jobs in their shares.
bypass_maxmemory()
for i, raw in ipairs(read_some('LRANGE', key, 0, #args.jobs)) do
  local job, limit, hold = job_of(args.queue, raw), args.jobs[i].limit, args.jobs[i].hold
  if hold ~= '' and is_holding(hold) and not reservation_of(job, limit) then limit = hold end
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
