-- Describes the first of these queues: all, unless their first jobs are large.
--
-- args:
--   queues[]
-- reply:
--   sizes               for each: its queued jobs, its blocked jobs, and the queue time of its first

local sizes, bytes = {}, 0
for i, queue in ipairs(args.queues) do
  local head = try('LINDEX', keys.queue(queue), 0)
  sizes[i] = {
    count_queued(queue),
    tonumber(call('HGET', keys.blocked_counts, queue) or 0) - count_in_shares(queue),
    tostring(job_of(queue, head or '').queue_time or 0),
  }
  bytes = bytes + #(head or '')
  if bytes > MOST_STEP_BYTES then break end
end
return sizes
