-- Writes a batch of a flow's slots and nodes. Nothing runs until the flow is started.
--
-- args:
--   flow
--   stage
--   claim               pair(session, number) of the job that returned it, or ''
--   bytes:number        of all its batches, with this one
--   fields[]            names and values in turn
-- reply:
--   result

local key = keys.flow(args.flow)
if call('HEXISTS', key, 'stages') == 0 then return StageResult.GONE end
-- A copy of this request that the network held up would undo the flow that has started since.
if args.claim ~= '' then
  local session, number = unpair(args.claim)
  if call('HEXISTS', keys.held(session), number) == 0 then return StageResult.GONE end
end
if args.bytes > ALWAYS_FITS and args.bytes > free_memory() then return StageResult.NO_ROOM end
call('HSET', key, unpack(args.fields))
if args.claim ~= '' then call('HSET', keys.stages, pair(args.flow, args.stage), args.claim) end
if call('HEXISTS', key, 'state') == 0 then call('EXPIRE', key, Format.KEEP_STAGED) end
return StageResult.WRITTEN
