-- After a search has found none of a stalled flow's jobs. The token of a debounced job with
-- followers counts as a flow here.
--
-- args:
--   flow
--   searched_at
--   has_members:flag    jobs of it are out
--   groups[]            those that have members left to start
-- reply:
--   is_vanished         the flow has not changed since the search began

bypass_maxmemory()
if call('ZSCORE', keys.flows, args.flow) ~= args.searched_at then return false end
local flow = load_flow(args.flow)
if not flow.state then
  end_abandoned_followers(flow.id)
  return false
end
for _, name in ipairs(args.groups) do launch_later(flow, name) end
if not args.has_members and #args.groups == 0 then
  flow.reason = 'Its record in Redis is damaged.'
  end_flow(flow, Verdict.FAILED)
end
return true
