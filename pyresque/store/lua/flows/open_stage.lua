-- Says where to stage a flow for the job with this id: in the flow that the job is in, or else in a
-- new one, which expires unless it is started.
--
-- args:
--   id
-- reply:
--   flow
--   stage               a number to keep its nodes apart from those of other jobs and attempts
--   depth               of the job within its flow

local id, slot = slot_of(args.id)
local depth = 0
if id and call('HEXISTS', keys.flow(id), slot) == 1 then
  depth = node_of(load_flow(id), string.match(slot, '^%w+')).depth
else
  id = flow_id_for(args.id)
  if call('HGET', keys.flow(id), 'state') == JobState.FAILED then call('UNLINK', keys.flow(id)) end
end
local stage = call('HINCRBY', keys.flow(id), 'stages', 1)
if call('HEXISTS', keys.flow(id), 'state') == 0 then call('EXPIRE', keys.flow(id), Format.KEEP_STAGED) end
return {flow = id, stage = stage, depth = depth}
