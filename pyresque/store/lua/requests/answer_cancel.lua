-- Ends a requested cancel.
--
-- args:
--   cancel
--   problem             '' if the job can do no more work

bypass_maxmemory()
if call('ZREM', keys.requested_cancels, args.cancel) == 0 then return end
answer(unpair(args.cancel), args.problem == '' and {stopped = true} or {error = args.problem})
