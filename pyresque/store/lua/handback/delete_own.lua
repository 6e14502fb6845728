-- Deletes keys of pyresque's own, unless any could still hold a job, as when a worker or a producer
-- has been at work since they were emptied.
--
-- args:
--   names[]
-- reply:
--   is_done

if call('EXISTS', keys.leases, keys.scheduled, keys.routes, keys.requests, keys.requested_cancels) > 0 then
  return false
end
for _, id in ipairs(call('ZRANGE', keys.flows, -100, -1)) do
  if is_flow_running(id) then return false end
end
local wait_list = keys.wait_list('')
for _, key in ipairs(args.names) do
  if string.sub(key, 1, #wait_list) == wait_list and call('EXISTS', key) == 1 then return false end
end
call('UNLINK', NO_KEY, unpack(args.names))
return true
