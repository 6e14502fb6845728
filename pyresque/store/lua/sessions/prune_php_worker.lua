-- Unregisters a dead PHP worker, and fails the job that it was running.
--
-- args:
--   worker
--   working             its `worker:WID` as the caller read it; nothing is done if that has changed
--   payload
--   record              the failure record, or '' if it was idle
-- reply:
--   is_pruned

bypass_maxmemory()
if call('SISMEMBER', keys.workers, args.worker) == 0
  or call('HEXISTS', keys.owners, args.worker) == 1
  or (call('GET', keys.working(args.worker)) or '') ~= args.working then
  return false
end
local job = job_of('', args.payload)
-- The worker's child process may have outlived it, and recorded the job itself.
if args.record ~= '' and not has_ended(read_string(job.status_key)) then
  job.record = args.record
  finish({job}, Verdict.FAILED, {})
  delete(job.pid_key)
end
unregister_worker(args.worker)
return true
