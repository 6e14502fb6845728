-- PHP may write a token's status after its flow has started. This puts the flow's progress there.

bypass_maxmemory()
call('ZREMRANGEBYSCORE', keys.flows_awaiting_status, '-inf', now - Format.LATE_WINDOW * 1000)
for _, id in ipairs(call('ZRANGE', keys.flows_awaiting_status, -200, -1)) do
  local flow = load_flow(id)
  if flow.state ~= JobState.RUNNING or show_progress(flow) then call('ZREM', keys.flows_awaiting_status, id) end
end
