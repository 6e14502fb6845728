-- use: gates
-- Look at the gates that are due: a rate has room again, or a holder or a called job is gone.

-- A lock lasts as long as its job is held, and so no longer than its worker's lease.
local function drop_dead_holders(gate)
  for _, user in ipairs(call('ZRANGE', own .. 'users:' .. gate, 0, -1)) do
    local token, number = unpair(user)
    if call('HEXISTS', own .. 'held:' .. token, number) == 0 then
      call('ZREM', own .. 'users:' .. gate, user)
    end
  end
end

local heads = {}
local function is_near_head(queue, digest)
  if not heads[queue] then
    heads[queue] = {}
    for _, raw in ipairs(try('LRANGE', ns .. 'queue:' .. queue, 0, 499) or {}) do
      heads[queue][redis.sha1hex(raw)] = true
    end
  end
  return heads[queue][digest]
end

local function drop_stale_passes(gate)
  local passes = call('HGETALL', own .. 'passes:' .. gate)
  for i = 1, #passes, 2 do
    local digest, seen, queue = passes[i], unpair(passes[i + 1])
    if seen ~= IN_LINE and now - seen > PASS_LIFE / 3 then
      if is_near_head(queue, digest) then
        give_pass(gate, digest, queue)
      elseif now - seen > PASS_LIFE then
        call('HDEL', own .. 'passes:' .. gate, digest)
      end
    end
  end
end

allow_when_full()
for _, gate in ipairs(call('ZRANGEBYSCORE', own .. 'gates', '-inf', now, 'LIMIT', 0, 50)) do
  if select(2, room(gate)) == 0 then drop_dead_holders(gate) end
  drop_stale_passes(gate)
  advance(gate)
end
return warning
