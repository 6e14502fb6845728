-- One step of `pyresque route`, which is also its heartbeat.
--
-- args:
--   router
--   queues[]
--   rules[class, target]  the class `*` stands for all others
-- reply:
--   count
--   has_more
--   warning

local targets, count = targets_by_class(args.rules), 0
bypass_maxmemory()
announce(keys.routers, args.router, 15)
for _, queue in ipairs(args.queues) do
  while may_route_more() do
    local raw = try('LINDEX', keys.queue(queue), 0)
    if not raw then break end
    local class = class_of(raw)
    if not reroute(queue, raw, class, targets[class or '*'] or targets['*']) then break end
    count = count + 1
  end
end
return {count = count, has_more = not may_route_more(), warning = warning}
