-- Ends a flow, so that it starts nothing more. The caller cancels the jobs that it has queued.
--
-- args:
--   flow
--   state               running, or failed to close one that could be retried
-- reply:
--   was_in_that_state

local KEEP_MARK = 400 * DAY

allow_when_full()
if call('HGET', keys.flow(args.flow), 'state') ~= args.state then return false end
end_flow(load_flow(args.flow), Verdict.CANCELLED)
-- Its failure records outlive it, and must not be taken for work that is still wanted.
local members = 'flow-' .. args.flow .. '-'
local mark = keys.cancelled(members)
call('HSET', mark, 'flow', args.flow)
call('EXPIRE', mark, KEEP_MARK)
return true
