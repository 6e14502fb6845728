-- Fails a member whose ending no worker of ours has seen, unless its status has changed meanwhile.
--
-- args:
--   queue
--   payload
--   status              as it was read, or ''
--   reason              or ''
--   record              for the failed list, or ''

local job = job_of(args.queue, args.payload)
local flow_id, slot = slot_of(job.id)
if call('HEXISTS', keys.flow(flow_id), slot) == 1 and (read_string(job.status_key) or '') == args.status then
  job.reason, job.record = args.reason ~= '' and args.reason, args.record ~= '' and args.record
  finish({job}, Verdict.FAILED)
end
