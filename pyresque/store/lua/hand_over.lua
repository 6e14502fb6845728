-- use: routing
-- The generated PHP worker's LPOP. ARGV: its worker id, then the queues and the rules.
-- Moves the listed classes away, and pops the first other job. Replies with 'job', 'again' or
-- 'empty', a warning, and for a job its queue and its payload.
local worker, queues, rules = ARGV[1], read_rules(2)
local function started(id) return try('GET', ns .. 'worker:' .. id .. ':started') end
allow_when_full()

-- So that handback can tell who would undo its work. Ids repeat, but not with their start.
if call('HSET', own .. 'handovers', worker, started(worker) or '') == 1 then
  for _, other in ipairs(call('HKEYS', own .. 'handovers')) do
    if other ~= worker and not started(other) then call('HDEL', own .. 'handovers', other) end
  end
end

for _, queue in ipairs(queues) do
  local key = ns .. 'queue:' .. queue
  local raw = try('LINDEX', key, 0)
  while raw do
    if not may_look() then return {'again', warning or ''} end
    local class = class_of(raw)
    if not (class and rules[class] and move_head(queue, raw, class, rules[class])) then
      return {'job', warning or '', queue, call('LPOP', key)}
    end
    raw = call('LINDEX', key, 0)
  end
end
return {'empty', warning or ''}
