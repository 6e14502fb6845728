-- Ends a flow, so that it starts nothing more. The caller cancels the jobs that it has queued.
--
-- args:
--   flow
--   state               running, or failed to close one that could be retried
-- reply:
--   was_in_that_state

allow_when_full()
if call('HGET', keys.flow(args.flow), 'state') ~= args.state then return false end
end_flow(load_flow(args.flow), Verdict.CANCELLED)
return true
