-- Removes the marks of `begin.lua`. Workers pay for the general one, so it goes with the last cancel.
--
-- args:
--   id

delete(keys.cancelling(args.id))
call('SREM', keys.open_cancels, args.id)
if call('EXISTS', keys.open_cancels) == 0 then delete(keys.any_cancel) end
