-- Queues a job again that was cancelled before it ran, and so has no failure record.
--
-- args:
--   id
--   payload
-- reply:
--   was_cancelled

local queue = call('HGET', keys.cancelled(args.id), 'queue')
if not queue or queue == '' or not is_list(queue) then return false end
revive(job_of(queue, args.payload))
return true
