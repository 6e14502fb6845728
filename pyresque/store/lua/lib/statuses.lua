-- php-resque's status records. Only an enqueue creates one; a worker only updates them.
--
-- PHP writes a status after it has pushed the job, so a job can end before its status exists. The
-- ending is then kept as a pending status, which `statuses/apply_pending.lua` writes later.

-- PHP has had time to write an old job's status, so we need not watch for it. A producer's clock
-- may be wrong, though, so a job counts as old only in a queue longer than this.
local LONG_QUEUE = 1000
local MOST_PENDING_RESULT_BYTES = 64 * 1024 * 1024

-- Unlike GET, MGET is never an error on a key of another type.
local function read_string(key) return call('MGET', key)[1] end

local function state_of(status) return status and string.match(status, '"status"%s*:%s*(%d)') end

local function result_in(status) return string.match(status, '"result":(.+)}$') end

local function has_ended(status)
  local state = state_of(status)
  return state == State.FAILED or state == State.COMPLETE
end

local function status_record(old, state, result, reason)
  local started = old and (string.match(old, '"started"%s*:%s*(%d+)') or 'null') or time[1]
  local ending = reason and ',"reason":"' .. reason .. '"}' or '}' -- PHP ignores extra fields.
  if state == State.CANCELLED then state, ending = State.FAILED, ',"cancelled":true' .. ending end
  return '{"status":' .. state .. ',"updated":' .. time[1] .. ',"started":' .. started
    .. ',"result":' .. result .. ending
end

local function write_status(key, old, state, result, reason)
  if state == State.WAITING or state == State.RUNNING then
    call('SET', key, status_record(old, state, result))
  else
    call('SET', key, status_record(old, state, result, reason), 'EX', '86400')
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

local function pending_status(status_key, state, result)
  return time[1] .. state .. length_of(status_key) .. ':' .. status_key .. result
end

local function keep_pending(...)
  if call('RPUSH', keys.new_pending_statuses, ...) == select('#', ...) then
    call('EXPIRE', keys.new_pending_statuses, '3600')
  end
end

-- Those of `jobs` that have a status, or may yet get one. Nothing if there are none.
local function with_status(jobs)
  local found, count = nil, 0
  for i = 1, #jobs do
    local key = jobs[i].status_key
    if key ~= '' and key ~= NO_KEY then
      found, count = found or {nil}, count + 1
      found[count] = jobs[i]
    end
  end
  return found
end

-- Gives each of `jobs` its final status, with its `result` and `reason` if it has them.
local function end_statuses(jobs, state)
  local status_keys, pending = {nil}, {nil}
  for i = 1, #jobs do status_keys[i] = jobs[i].status_key end
  local statuses = call('MGET', keys.any_awaited, unpack(status_keys))
  for i = 1, #jobs do
    local job = jobs[i]
    local key, old, result = job.status_key, statuses[i + 1], job.result or 'null'
    if job.replies then rarely().push_reply(job, status_record(old, state, result, job.reason)) end
    if old then
      write_status(key, old, state, result, job.reason)
      if statuses[1] then rarely().wake_waiters(key) end
    elseif not is_in_flow(job) then -- Its status would have been written with it.
      if #result > Format.LONGEST_INLINE_RESULT then
        rarely().keep_pending_result(key, result)
        result = ''
      end
      pending[#pending + 1] = pending_status(key, state, result)
    end
  end
  if #pending > 0 then keep_pending(unpack(pending)) end
end
