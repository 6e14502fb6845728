-- The LPOP of the PHP worker that `pyresque handover` writes. It moves the listed classes to their
-- queues, and pops the first other job.
--
-- args:
--   worker
--   queues[]
--   rules[class, target]
-- reply:
--   result              'job', 'empty', or 'again' if there is more to move first
--   warning
--   queue
--   payload

local targets = targets_by_class(args.rules)
local function started(worker) return try('GET', keys.worker_started(worker)) end
bypass_maxmemory()

-- So that handback can tell which workers would undo its work. An id can repeat, but not its start.
if call('HSET', keys.handovers, args.worker, started(args.worker) or '') == 1 then
  for _, other in ipairs(call('HKEYS', keys.handovers)) do
    if other ~= args.worker and not started(other) then call('HDEL', keys.handovers, other) end
  end
end

for _, queue in ipairs(args.queues) do
  local key = keys.queue(queue)
  local raw = try('LINDEX', key, 0)
  while raw do
    if not may_route_more() then return {result = 'again', warning = warning or ''} end
    local class = class_of(raw)
    if not (class and targets[class] and reroute(queue, raw, class, targets[class])) then
      return {result = 'job', warning = warning or '', queue = queue, payload = call('LPOP', key)}
    end
    raw = call('LINDEX', key, 0)
  end
end
return {result = 'empty', warning = warning or ''}
