-- use: waiting
-- A gate is one lock or one rate limit. Its keys:
--   gate:NAME    its count, and its period in ms (0 for a lock)
--   users:NAME   who holds the lock, or who started within the period
--   line:NAME    blocked jobs, as pair(a lock that they have a pass for, pair(queue, raw))
--   passes:NAME  room kept for jobs that were called back to their queue, by digest, as
--                pair(when the job was last seen, queue)
-- `gates` has when each next needs a look, and `blocked` counts the blocked jobs of each queue.
local LOOK_AGAIN, PASS_LIFE, MOST_CALLED = 500, 3000, 100
local IN_LINE = '' -- in place of "last seen", while the job stands in a rate's line

local function room(gate)
  local count, period = unpack(call('HMGET', own .. 'gate:' .. gate, 'count', 'period'))
  period = tonumber(period or 0)
  if period > 0 then call('ZREMRANGEBYSCORE', own .. 'users:' .. gate, '-inf', now - period) end
  local used = call('ZCARD', own .. 'users:' .. gate) + call('HLEN', own .. 'passes:' .. gate)
  return (count or 1) - used, period
end

local function count_blocked(queue, by)
  if call('HINCRBY', own .. 'blocked', queue, by) <= 0 then call('HDEL', own .. 'blocked', queue) end
end

local function give_pass(gate, digest, queue)
  call('HSET', own .. 'passes:' .. gate, digest, pair(tostring(now), queue))
  call('ZADD', own .. 'gates', now + LOOK_AGAIN, gate)
end

-- Put those whose turn it is at the head of their queue.
local function call_next(gate, free)
  local line, called, seen = own .. 'line:' .. gate, {}, {}
  for i, entry in ipairs(call('LRANGE', line, 0, math.min(free, MOST_CALLED) - 1)) do
    local lock, job = unpair(entry)
    local queue, raw = unpair(job)
    local digest = redis.sha1hex(raw)
    if seen[digest] or not try('LLEN', ns .. 'queue:' .. queue) then break end
    seen[digest], called[i] = true, {lock, queue, raw, digest}
  end
  for i = #called, 1, -1 do
    local lock, queue, raw, digest = unpack(called[i])
    push(queue, raw, 'LPUSH')
    unmark_aside(raw)
    count_blocked(queue, -1)
    give_pass(gate, digest, queue)
    -- Identical payloads share one pass, so another may have used it.
    if call('HEXISTS', own .. 'passes:' .. lock, digest) == 1 then give_pass(lock, digest, queue) end
  end
  call('LTRIM', line, #called, -1)
end

local function is_expecting(gate)
  for _, pass in ipairs(call('HVALS', own .. 'passes:' .. gate)) do
    if unpair(pass) ~= IN_LINE then return true end
  end
end

-- Let the line move, and note when to look at the gate again.
local function advance(gate)
  local users, line, passes = own .. 'users:' .. gate, own .. 'line:' .. gate, own .. 'passes:' .. gate
  local free, period = room(gate)
  -- One group at a time, or a later one would be put ahead of an earlier one.
  if free > 0 and call('EXISTS', passes) == 0 then call_next(gate, free) end

  local is_blocking = call('EXISTS', line) == 1
  local user = call('ZRANGE', users, is_blocking and 0 or -1, is_blocking and 0 or -1, 'WITHSCORES')[2]
  local look = '+inf'
  if is_expecting(gate) or (user and period == 0) or (is_blocking and free > 0) then
    look = now + LOOK_AGAIN
  elseif user then
    look = user + period
  elseif call('EXISTS', line, passes) == 0 then
    call('DEL', own .. 'gate:' .. gate)
    call('ZREM', own .. 'gates', gate)
    return
  end
  call('ZADD', own .. 'gates', look, gate)
end
