-- Writes a batch of a flow's slots and nodes. Nothing runs until the flow is started.
--
-- args:
--   flow
--   fields[]            names and values in turn
-- reply:
--   is_written          false if the flow has expired or was cancelled

local key = keys.flow(args.flow)
if call('HEXISTS', key, 'stages') == 0 then return false end
call('HSET', key, unpack(args.fields))
if call('HEXISTS', key, 'state') == 0 then call('EXPIRE', key, Format.KEEP_STAGED) end
return true
