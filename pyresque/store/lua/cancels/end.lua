-- Removes the marks of `begin.lua`. `any_cancel` slows every claim, so it goes when no cancel is open.
--
-- args:
--   id

delete(keys.cancelling(args.id))
-- Each new cancel renews the set, so the id of one whose caller died would otherwise stay for good.
for _, id in ipairs(call('SMEMBERS', keys.open_cancels)) do
  if call('EXISTS', keys.cancelling(id)) == 0 then call('SREM', keys.open_cancels, id) end
end
if call('EXISTS', keys.open_cancels) == 0 then delete(keys.any_cancel) end
