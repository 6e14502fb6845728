-- Locks and rate limits. Each is a limit, with these keys:
--   limit         `count` and `period` (ms; 0 for a lock); `queue`, if all its blocked jobs are of
--                 one queue; `reserved_at`; the `rules` that its wait list is known to fit; and how
--                 many of the last group to get their turns have `returned` without starting
--   holders       the claims that hold the lock, or that started within the period
--   wait_list     its blocked jobs, in the order of arrival
--   reservations  room that is kept for jobs whose turn has come, and which are back in their
--                 queue: by the payload's digest, pair(when the job was last seen there, queue)
-- The sorted set `limits` says when each is next to be refreshed.

local REFRESH_AFTER = 500
local MOST_TURNS_AT_ONCE = 100
-- In place of "last seen", while the job is in the wait list of its rate limit.
local STILL_BLOCKED = ''

local function digest_of(job)
  job.digest = job.digest or redis.sha1hex(job.raw)
  return job.digest
end

-- When the job was last seen, if the limit keeps room for it.
local function reservation_of(job, limit)
  local reservation = call('HGET', keys.reservations(limit), digest_of(job))
  return reservation and (unpair(reservation))
end

local function reserve(job, limit)
  call('HSET', keys.reservations(limit), digest_of(job), pair(digits(now), job.queue))
  call('HSET', keys.limit(limit), 'reserved_at', now)
  call('ZADD', keys.limits, now + REFRESH_AFTER, limit)
end

-- For a job whose payload has been replaced.
local function move_reservation(old, new, limit)
  local reservation = call('HGET', keys.reservations(limit), digest_of(old))
  if not reservation then return end
  call('HDEL', keys.reservations(limit), old.digest)
  call('HSET', keys.reservations(limit), digest_of(new), reservation)
end

-- How many more jobs may start, how many of those places are reserved, the period, and a hold's end.
local function room_at(limit)
  local count, period, held_until = unpack(call('HMGET', keys.limit(limit), 'count', 'period', 'until'))
  period, held_until = tonumber(period or 0), held_until and tonumber(held_until)
  if held_until then count = places_at_hold(held_until) end
  if period > 0 then call('ZREMRANGEBYSCORE', keys.holders(limit), '-inf', now - period) end
  local room = (count or 1) - call('ZCARD', keys.holders(limit))
  return room, call('HLEN', keys.reservations(limit)), period, held_until
end

-- Returns the first `most` blocked jobs to their queues, each with a reservation.
local function give_turns(limit, most)
  local jobs, seen = {}, {}
  for i, entry in ipairs(read_some('LRANGE', keys.wait_list(limit), 0, most)) do
    local job = blocked_job(entry)
    if seen[digest_of(job)] or not is_list(job.queue) then break end
    jobs[i], seen[job.digest] = job, true
  end
  for i = #jobs, 1, -1 do
    unblock(jobs[i])
    reserve(jobs[i], limit)
  end
  call('LTRIM', keys.wait_list(limit), #jobs, -1)
  if #jobs > 0 then call('HDEL', keys.limit(limit), 'returned') end
end

-- Blocks a claimed job. One whose turn had come goes back in front, but behind those of its group
-- that have returned before it. Returns the length of the wait list.
local function join_wait_list(job, limit, had_turn)
  if not had_turn then return block(job, limit, 'RPUSH') end
  local key, length = keys.wait_list(limit), block(job, limit, 'LPUSH')
  local front = call('LRANGE', key, 0, call('HINCRBY', keys.limit(limit), 'returned', 1) - 1)
  for i = 1, #front do call('LSET', key, i - 1, front[i + 1] or front[1]) end
  return length
end

local function expects_a_job(limit)
  for _, reservation in ipairs(call('HVALS', keys.reservations(limit))) do
    if unpair(reservation) ~= STILL_BLOCKED then return true end
  end
end

-- Lets the wait list move up, and notes when to refresh the limit. An unused limit is deleted.
local function advance(limit)
  if is_share(limit) then return recount_share(limit) end
  local room, reserved, period, held_until = room_at(limit)
  -- Turns are given one group at a time, or a later group would be put ahead of an earlier one.
  if room > 0 and reserved == 0 then give_turns(limit, math.min(room, MOST_TURNS_AT_ONCE)) end

  local is_blocking = call('EXISTS', keys.wait_list(limit)) == 1
  local rank = is_blocking and 0 or -1 -- A rate next matters when its oldest, or last, start ages out.
  local started = call('ZRANGE', keys.holders(limit), rank, rank, 'WITHSCORES')[2]
  local refresh_at = '+inf'
  if expects_a_job(limit) or (started and period == 0) or (is_blocking and room > reserved) then
    refresh_at = now + REFRESH_AFTER
  elseif started then
    refresh_at = started + period
  elseif held_until and next_change_of_hold(held_until) then
    refresh_at = next_change_of_hold(held_until)
  elseif not is_blocking and reserved == 0 then
    if held_until then forget_hold(limit) end
    delete(keys.limit(limit))
    call('ZREM', keys.limits, limit)
    return
  end
  call('ZADD', keys.limits, refresh_at, limit)
end

local function unlock(session, job)
  local lock = call('HGET', keys.held_locks(session), job.number)
  if not lock then return end
  call('HDEL', keys.held_locks(session), job.number)
  if call('ZREM', keys.holders(lock), pair(session, job.number)) == 1 then advance(lock) end
end

local function give_up_reservation(job, limit)
  call('HDEL', keys.reservations(limit), digest_of(job))
  advance(limit)
end

-- Stands for a worker's locks and rates, with the size that the limit had when they were checked.
local function rules_mark(limit, rules)
  local count, period = unpack(call('HMGET', keys.limit(limit), 'count', 'period'))
  return ' ' .. rules .. '@' .. tostring(count) .. '/' .. tostring(period) .. ' '
end

local function fits_rules(limit, rules)
  return string.find(call('HGET', keys.limit(limit), 'rules') or '', rules_mark(limit, rules), 1, true) ~= nil
end

-- A worker has blocked a job under its `rules`, so workers with other rules must look again.
local function note_rules(limit, rules, is_first_job)
  local fits = is_first_job or fits_rules(limit, rules)
  call('HSET', keys.limit(limit), 'rules', fits and rules_mark(limit, rules) or '')
  if call('HGET', keys.limit(limit), 'checking') ~= rules then call('HDEL', keys.limit(limit), 'checking') end
end
