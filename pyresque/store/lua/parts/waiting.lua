-- use: status
-- Jobs that keep their id while they wait outside their queue.

local function push(queue, raw, command)
  try('SADD', ns .. 'queues', queue)
  return call(command or 'RPUSH', ns .. 'queue:' .. queue, raw)
end

-- The set `aside` tells in constant time that a tracked job is waiting in one of our keys.
local function mark_aside(raw)
  local _, key = job_keys(identify(raw))
  if read_status(key) then call('SADD', own .. 'aside', key) end
end

local function unmark_aside(raw)
  local _, key = job_keys(identify(raw))
  if call('SREM', own .. 'aside', key) == 1 then update_status(key, WAITING, 'null') end
end

local function mark_cancelled(raw)
  update_status(select(2, job_keys(identify(raw))), FAILED, 'null')
end

-- A member starts with 16 digits that keep equal jobs apart, and in the order that they came.
local serial = time[1] * 1000000 + time[2]
local function wait_until(due, queue, raw)
  local member
  repeat
    serial = serial + 1
    member = string.format('%016.0f', serial) .. pair(queue, raw)
  until call('ZADD', own .. 'waiting', 'NX', due, member) == 1
  mark_aside(raw)
  return member
end

local function open_member(member) return unpair(string.sub(member, 17)) end

-- PHP leaves the status of a job that it dequeues at "waiting", so look for signs of the job.
local function is_waiting(queue, key)
  local status = read_status(key)
  if state_of(status) ~= WAITING then return false end
  if call('SISMEMBER', own .. 'aside', key) == 1 then return true end
  local head = call('LINDEX', ns .. 'queue:' .. queue, 0)
  if not head then return false end
  local _, _, head_since = identify(head)
  local CLOCK_SKEW = 10
  return (head_since or 0) <= (string.match(status, '"updated":(%d+)') or 0) + CLOCK_SKEW
end
