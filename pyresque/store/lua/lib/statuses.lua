-- php-resque's status records. Only an enqueue creates one; a worker only updates them.
--
-- PHP writes a status after it has pushed the job, so a job can end before its status exists. The
-- ending is then kept as a pending status, which `statuses/apply_pending.lua` writes later.

local MOST_PENDING_RESULT_BYTES = 64 * 1024 * 1024

-- A key of another type reads as missing.
local function read_string(key)
  local value = redis.pcall('GET', key)
  return type(value) == 'string' and value
end

local function state_of(status) return status and string.match(status, '"status"%s*:%s*(%d)') end

local function result_in(status) return string.match(status, '"result":(.+)}$') end

local function has_ended(status)
  local state = state_of(status)
  return state == State.FAILED or state == State.COMPLETE
end

local function status_record(old, state, result)
  local started = old and (string.match(old, '"started"%s*:%s*(%d+)') or 'null') or time[1]
  local ending = '}'
  if state == State.CANCELLED then state, ending = State.FAILED, ',"cancelled":true}' end
  return '{"status":' .. state .. ',"updated":' .. time[1] .. ',"started":' .. started
    .. ',"result":' .. result .. ending
end

-- To stand in the place of a result. PHP ignores the extra field.
local function with_reason(result, reason) return result .. ',"reason":' .. cjson.encode(reason) end

local function write_status(key, old, state, result)
  if state == State.WAITING or state == State.RUNNING then
    call('SET', key, status_record(old, state, result))
  else
    call('SET', key, status_record(old, state, result), 'EX', '86400')
  end
end

local function create_status(key) write_status(key, false, State.WAITING, 'null') end

-- Returns whether the job is tracked.
local function mark_waiting(job)
  local old = read_string(job.status_key)
  if old then write_status(job.status_key, old, State.WAITING, 'null') end
  return old and true
end

-- A large result gets a key of its own, so that checking for statuses never reads it. The oldest
-- are dropped when they add up to too much.
local function keep_pending_result(status_key, result)
  local key, results, total = keys.pending_result(status_key), keys.pending_results, keys.pending_result_bytes
  call('SET', key, result, 'EX', 2 * Format.LATE_WINDOW)
  call('RPUSH', results, pair(digits(#result), key))
  local bytes = call('INCRBY', total, #result)
  while bytes > MOST_PENDING_RESULT_BYTES and call('LLEN', results) > 1 do
    local size, oldest = unpair(call('LPOP', results))
    delete(oldest)
    bytes = call('INCRBY', total, '-' .. size)
  end
  call('EXPIRE', results, 2 * Format.LATE_WINDOW)
  call('EXPIRE', total, 2 * Format.LATE_WINDOW)
end

-- PHP has had time to write an old job's status, so we need not watch for it. A producer's clock
-- may be wrong, though, so a job counts as old only in a long queue.
local function may_get_status(queue_time, queue_length)
  return queue_length <= 1000 or queue_time and math.abs(time[1] - queue_time) < Format.LATE_WINDOW
end

local function add_pending_status(key, state, result)
  if #result > Format.LONGEST_INLINE_RESULT then
    keep_pending_result(key, result)
    result = ''
  end
  local pending = time[1] .. state .. pair(key, result)
  if call('RPUSH', keys.new_pending_statuses, pending) == 1 then call('EXPIRE', keys.new_pending_statuses, '3600') end
  return pending
end

-- Gives a job its final status. Returns the old one, or else false and any pending status.
local function end_status(job, state, result)
  local key = job.status_key
  local old = read_string(key)
  if old then
    call('SET', key, status_record(old, state, result), 'EX', '86400')
    return old
  end
  -- A flow writes a status with its job, or never.
  return false, not job.is_member and add_pending_status(key, state, result)
end
