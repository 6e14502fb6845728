-- Ends the members in one page of a queue's watched ones whose status says that PHP has run them.
--
-- args:
--   queue
--   first:number
-- reply:
--   ended
--   left                how many of that queue are still watched

local key, ended = keys.watched_members(args.queue), 0
allow_when_full()
for _, id in ipairs(call('ZRANGE', key, args.first, args.first + Format.WATCHED_PAGE - 1)) do
  local status, flow_id, slot = read_string(keys.status(id)), slot_of(id)
  if has_ended(status) then
    local verdict = state_of(status) == State.COMPLETE and Verdict.DONE or Verdict.FAILED
    end_member(id, verdict, result_in(status))
  end
  if call('HEXISTS', keys.flow(flow_id), slot) == 0 then
    if status and not has_ended(status) then call('EXPIRE', keys.status(id), DAY) end
    stop_watching(args.queue, id)
    ended = ended + 1
  end
end
save_flows()
return {ended = ended, left = call('ZCARD', key)}
