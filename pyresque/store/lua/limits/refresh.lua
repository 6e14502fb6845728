-- Looks at the limits that are due: a rate may have room again, a lock's holder may be gone, or a
-- job whose turn has come may have left its queue or not be taken from it.
--
-- reply:
--   warning
--   stalled             each a limit, a queue and a time in ms for which a job of that queue has
--                       kept jobs of other queues waiting, by not being claimed

local CHECK_AFTER, RESERVATION_LIFE = 1000, 3000
local UNCERTAIN_RESERVATION_LIFE = 30000 -- If only large jobs ahead of it may have hidden its job.
local stalled, heads, bytes_left = {}, {}, 4 * MOST_STEP_BYTES

-- A lock lasts only as long as its job is held, and so no longer than its session's lease.
local function drop_dead_holders(limit)
  for _, holder_name in ipairs(call('ZRANGE', keys.holders(limit), 0, -1)) do
    local session, number = unpair(holder_name)
    if call('HEXISTS', keys.held(session), number) == 0 then
      call('ZREM', keys.holders(limit), holder_name)
    end
  end
end

-- Starts that were noted while Redis's clock ran ahead would hold up a rate until that time comes.
local function correct_future_starts(limit)
  local future = now + Format.BIGGEST_CLOCK_SLIP * 1000
  for _, holder_name in ipairs(call('ZRANGEBYSCORE', keys.holders(limit), future, '+inf')) do
    call('ZADD', keys.holders(limit), now, holder_name)
  end
end

-- Reads as few of the queue's first 500 jobs as it must. Returns nil if they are too large to tell.
local function is_near_head(queue, digest)
  heads[queue] = heads[queue] or {count = 0, digests = {}}
  local head = heads[queue]
  while not head.digests[digest] and head.count < 500 do
    if bytes_left <= 0 then return nil end
    local payloads, bytes = read_some('LRANGE', keys.queue(queue), head.count, head.count + 1)
    for _, raw in ipairs(payloads) do head.digests[redis.sha1hex(raw)] = true end
    head.count, bytes_left = #payloads > 0 and head.count + #payloads or 500, bytes_left - bytes
  end
  return head.digests[digest] or false
end

local function note_if_stalled(limit, queue)
  call('HSETNX', keys.limit(limit), 'reserved_at', now)
  local reserved_at, only_queue = unpack(call('HMGET', keys.limit(limit), 'reserved_at', 'queue'))
  if only_queue ~= queue and call('EXISTS', keys.wait_list(limit)) == 1 then
    stalled[#stalled + 1] = {limit, queue, math.abs(now - reserved_at)}
  end
end

local function check_reservations(limit)
  local fields = call('HGETALL', keys.reservations(limit))
  for i = 1, #fields, 2 do
    local digest, last_seen, queue = fields[i], unpair(fields[i + 1])
    local unseen_for = last_seen == STILL_BLOCKED and 0 or math.abs(now - last_seen)
    local is_there = unseen_for > CHECK_AFTER and is_near_head(queue, digest)
    if is_there then
      call('HSET', keys.reservations(limit), digest, pair(digits(now), queue))
      note_if_stalled(limit, queue)
    elseif unseen_for > (is_there == nil and UNCERTAIN_RESERVATION_LIFE or RESERVATION_LIFE) then
      call('HDEL', keys.reservations(limit), digest)
    end
  end
end

bypass_maxmemory()
for _, limit in ipairs(call('ZRANGEBYSCORE', keys.limits, '-inf', now, 'LIMIT', 0, 50)) do
  if select(3, room_at(limit)) == 0 then drop_dead_holders(limit) else correct_future_starts(limit) end
  check_reservations(limit)
  advance(limit)
end
return {warning = warning, stalled = stalled}
