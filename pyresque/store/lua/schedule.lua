-- use: waiting
-- Enqueue one job that is delayed, unique or both. Replies with its id, if it has one yet.
local queue, id, payload, status_key, item, at, delay, digest = unpack(ARGV)
local due = at ~= '' and tonumber(at) or now + delay
local unique = digest ~= '' and own .. 'unique:' .. digest

local twin = unique and call('GET', unique)
if twin then
  local twin_id, twin_status_key = unpair(twin)
  if is_waiting(queue, twin_status_key) then return twin_id end
end

if due <= now then
  call('SADD', ns .. 'queues', queue)
  call('RPUSH', ns .. 'queue:' .. queue, payload)
elseif item == '' then
  wait_until(due, queue, payload)
  if status_key ~= '' then call('SADD', own .. 'aside', status_key) end
else
  local second = string.format('%.0f', math.ceil(due / 1000))
  call('ZADD', ns .. 'delayed_queue_schedule', second, second)
  call('RPUSH', ns .. 'delayed:' .. second, item)
  return false
end
if status_key ~= '' then write_status(status_key, false, WAITING, 'null') end
if unique then
  call('SET', unique, pair(id, status_key), 'EX', 86400 + math.ceil(math.max(due - now, 0) / 1000))
end
return id
