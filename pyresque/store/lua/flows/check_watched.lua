-- Ends the members in one page of a queue's watched ones that PHP has completed.
--
-- args:
--   queue
--   first:number
-- reply:
--   ended
--   left                how many of that queue are still watched
--   failed              the ids of those that the caller is to fail, once it has found out why

local key, ended, failed = keys.watched_members(args.queue), 0, {}
bypass_maxmemory()
for _, id in ipairs(call('ZRANGE', key, args.first, args.first + Format.WATCHED_PAGE - 1)) do
  local status, flow_id, slot = read_string(keys.status(id)), slot_of(id)
  if state_of(status) == State.COMPLETE then end_member({id = id, result = result_in(status)}, Verdict.DONE) end
  if call('HEXISTS', keys.flow(flow_id), slot) == 0 then
    if status and not has_ended(status) then call('EXPIRE', keys.status(id), DAY) end
    stop_watching(args.queue, id)
    ended = ended + 1
  elseif status == '' or state_of(status) == State.FAILED then -- PHP writes '' for a result such as NaN.
    failed[#failed + 1] = id
  end
end
save_flows()
return {ended = ended, left = call('ZCARD', key), failed = failed}
