-- Jobs whose turn has come, but that no worker has claimed, go back to the front of the wait list,
-- so that the whole list can be unblocked in its order. Their reservations stay until then.
--
-- args:
--   limit
--   queue               only the jobs of this one, or '' for all
-- reply:
--   count

local queues, count = {}, 0
bypass_maxmemory()
for _, reservation in ipairs(call('HVALS', keys.reservations(args.limit))) do
  local last_seen, queue = unpair(reservation)
  if last_seen ~= STILL_BLOCKED and (args.queue == '' or queue == args.queue) and is_list(queue) then
    queues[queue] = true
  end
end
for queue in pairs(queues) do
  local last = #read_some('LRANGE', keys.queue(queue), 0, 1000, 1, 4 * MOST_STEP_BYTES) - 1
  count = count + take_from_list(keys.queue(queue), 0, last, function(raw)
    local job = job_of(queue, raw)
    return reservation_of(job, args.limit) and block(job, args.limit, 'LPUSH')
  end)
end
return count
