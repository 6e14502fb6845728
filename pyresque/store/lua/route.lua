-- use: routing
-- One step of `pyresque route`, and its heartbeat. ARGV: its id, then the queues and the rules.
-- Replies with the count moved, 1 if there may be more, and a warning.
local LIFE = 15
local queues, rules = read_rules(2)
allow_when_full()
call('ZREMRANGEBYSCORE', own .. 'routers', '-inf', now)
call('ZADD', own .. 'routers', now + LIFE * 1000, ARGV[1])
call('EXPIRE', own .. 'routers', LIFE)

local moved = 0
for _, queue in ipairs(queues) do
  while may_look() do
    local raw = try('LINDEX', ns .. 'queue:' .. queue, 0)
    if not raw then break end
    local class = class_of(raw)
    if not move_head(queue, raw, class, rules[class or '*'] or rules['*']) then break end
    moved = moved + 1
  end
end
return {moved, may_look() and 0 or 1, warning}
