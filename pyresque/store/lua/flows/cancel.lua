-- Ends a flow, so that it starts nothing more. The caller cancels the jobs that it has queued.
--
-- args:
--   flow
--   state               running, or failed to close one that could be retried
-- reply:
--   was_in_that_state

bypass_maxmemory()
if call('HGET', keys.flow(args.flow), 'state') ~= args.state then return false end
local flow = load_flow(args.flow)
-- A watched member may be in a PHP worker, which records its failure without telling us.
if flow.failed > 0 or call('EXISTS', keys.queues_with_watched_members) == 1 then mark_cancelled(flow) end
end_flow(flow, Verdict.CANCELLED)
return true
