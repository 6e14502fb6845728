-- FORWARD_UNKNOWN. Sent just ahead of a fetch, this moves the jobs whose class the worker lacks out
-- of its way.
--
-- args:
--   worker_session
--   template            of the target's name
--   want:number
--   queues[]
-- reply:
--   has_more

local session, want, has_moved = keys.session(args.worker_session), args.want, false
if call('EXISTS', session) == 0 then return false end -- It would seem to lack every class.
bypass_maxmemory()
for _, queue in ipairs(args.queues) do
  local own = 0
  while own < want and not is_paused(queue) do
    if not may_route_more() then return has_moved end
    local raw = try('LINDEX', keys.queue(queue), own)
    if not raw then break end
    local class = class_of(raw)
    local is_foreign = class and call('HEXISTS', session, 'class:' .. class) == 0
    if is_foreign and reroute(queue, raw, class, args.template) then has_moved = true else own = own + 1 end
  end
  want = want - own
end
return false
