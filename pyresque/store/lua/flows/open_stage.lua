-- Says where to stage a flow for the job with this id: in the flow that the job is in, or else in a
-- new one, which expires unless it is started.
--
-- args:
--   id
--   random_flow         the id for a new flow, unless it can follow from the job's
--   on_failure          a digest of the flow's step for that, or ''
-- reply:
--   flow
--   stage               a number to keep its nodes apart from those of other jobs and attempts
--   depth               of the slot that the flow is to take

local id, slot = slot_of(args.id)
local depth = 0
if id and call('HEXISTS', keys.flow(id), slot) == 1 then
  local flow = load_flow(id)
  local _, replaces_chain = continued_chain(flow, slot, args.on_failure ~= '' and args.on_failure or nil)
  depth = node_of(flow, string.match(slot, '^%w+')).depth - (replaces_chain and 1 or 0)
else
  id = flow_id_for(args.id)
  local members = member_prefix(id)
  if may_repeat(args.id) or call('EXISTS', keys.flow(id), keys.cancelled(members)) > 0 then
    id = args.random_flow
  end
end
local stage = call('HINCRBY', keys.flow(id), 'stages', 1)
if call('HEXISTS', keys.flow(id), 'state') == 0 then call('EXPIRE', keys.flow(id), Format.KEEP_STAGED) end
return {flow = id, stage = stage, depth = depth}
