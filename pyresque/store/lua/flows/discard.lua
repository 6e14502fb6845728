-- Deletes what was staged for a flow, unless that flow has started.
--
-- args:
--   flow

if call('HEXISTS', keys.flow(args.flow), 'state') == 0 then call('UNLINK', keys.flow(args.flow)) end
