-- Adds to the counters of each class. The counter `longest` keeps the larger value instead.
--
-- args:
--   counters[class, name, amount]  those of one class stand together

local KEPT_FOR = 30 * DAY
local last_class
for _, counter in ipairs(args.counters) do
  local key = keys.timings(counter.class)
  if counter.name ~= 'longest' then
    call('HINCRBY', key, counter.name, counter.amount)
  elseif tonumber(counter.amount) > tonumber(call('HGET', key, 'longest') or -1) then
    call('HSET', key, 'longest', counter.amount)
  end
  if counter.class ~= last_class then
    last_class = counter.class
    call('EXPIRE', key, KEPT_FOR)
    call('ZADD', keys.classes, now, counter.class)
  end
end
call('ZREMRANGEBYSCORE', keys.classes, '-inf', now - KEPT_FOR * 1000)
call('EXPIRE', keys.classes, KEPT_FOR)
