-- After a search for the jobs of stalled flows: those that have none left fail, unless they have
-- changed since. The others are not searched for again for a while. The token of a debounced job
-- with followers counts as a flow here.
--
-- args:
--   found[]
--   missing[flow, changed_at]
-- reply:
--   tokens              of those that failed

local tokens = {}
allow_when_full()
for _, id in ipairs(args.found) do call('ZADD', keys.flows, 'XX', digits(now), id) end
for _, one in ipairs(args.missing) do
  local flow = load_flow(one.flow)
  local is_unchanged = call('ZSCORE', keys.flows, flow.id) == one.changed_at
  if is_unchanged and not flow.state then
    end_abandoned_followers(flow.id)
  elseif is_unchanged then
    tokens[#tokens + 1] = token_holder(flow).id
    flow.reason = "Its remaining jobs have vanished, as PHP's dequeue or a killed PHP worker makes them."
    end_flow(flow, Verdict.FAILED)
  end
end
return tokens
