-- use: held
-- A worker's heartbeat. Replies with its standing, and the orders that it has not seen yet.
local token, worker, lease, started, state, orders_seen = unpack(ARGV)
local life, held = own .. 'life:' .. token, own .. 'held:' .. token
allow_when_full()
if call('EXISTS', own .. 'gone:' .. token) == 1 then return {'given up', {}} end
if call('EXISTS', life) == 0 then return {'forgotten', {}} end
call('ZADD', own .. 'leases', now + lease, token)
call('HSET', life, 'state', state)
call('HSETNX', own .. 'owners', worker, token)

if try('SADD', ns .. 'workers', worker) == 1 then -- a neighbour had pruned it
  call('SET', ns .. 'worker:' .. worker .. ':started', started)
  local oldest
  for _, claim in ipairs(all_held(token)) do
    if not oldest or claim[1] < oldest[1] then oldest = claim end
  end
  if oldest then
    call('SET', ns .. 'worker:' .. worker, working(oldest[2], started) .. oldest[3] .. '}')
  end
end

-- Statuses that were written after their job had started.
local fresh = call('HGETALL', own .. 'fresh:' .. token)
for i = 1, #fresh, 2 do
  local progress, key = unpair(fresh[i + 1])
  local old = read_status(key)
  if old then
    if state_of(old) == WAITING and call('HEXISTS', held, fresh[i]) == 1 then
      write_status(key, old, RUNNING, progress)
    end
    call('HDEL', own .. 'fresh:' .. token, fresh[i])
  end
end
return {'alive', call('LRANGE', own .. 'orders:' .. token, orders_seen, -1)}
