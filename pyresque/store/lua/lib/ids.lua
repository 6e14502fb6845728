-- A producer may choose a job's id, and use it again. The status under that id is then the later job's.

-- Seconds that PHP may take between pushing a job and writing its status.
local LONGEST_STATUS_DELAY = 5
local MOST_QUEUES_SEARCHED = 200

-- php-resque's own ids and ours are 32 random hex digits, and those of a flow's jobs are unique too.
local function may_repeat(id) return (#id ~= 32 or string.find(id, '%X')) and not slot_of(id) end

local function started_in(status) return string.match(status, '"started"%s*:%s*(%d+)') end

-- Both times are by the producer's clock.
local function is_started_after(job, status)
  return job.queue_time and may_repeat(job.id)
    and tonumber(started_in(status) or 0) > job.queue_time + LONGEST_STATUS_DELAY
end

local known_newest_jobs = false

-- The jobs at the tails of the queues: by status key, when the last of them was asked for.
local function newest_jobs()
  if known_newest_jobs then return known_newest_jobs end
  known_newest_jobs = {}
  local queues = try('SMEMBERS', keys.queues) or {}
  for i = 1, math.min(#queues, MOST_QUEUES_SEARCHED) do
    local last = queue_length(queues[i]) - 1
    for _, raw in ipairs(read_some('LRANGE', keys.queue(queues[i]), last, 50, -1, 50000)) do
      local job = job_of('', raw)
      known_newest_jobs[job.status_key] = math.max(known_newest_jobs[job.status_key] or 0, time_asked(job) or math.huge)
    end
  end
  return known_newest_jobs
end

-- Whether another job with this one's id waits. One that was asked for before `since` does not count.
local function is_id_waiting_again(job, since)
  local key = job.status_key
  since = since or time_asked(job) or 0
  return is_outside_queue(key) and tonumber(call('HGET', keys.latest_job(key), 'at') or since) >= since
    or (newest_jobs()[key] or -1) >= since
end

-- For a job that has been claimed, whose status reads "waiting" only if it was written since. That
-- counts in whole seconds, so one that came in time is still not its own if another job has its id.
local function is_status_of(job, status)
  return state_of(status) ~= State.WAITING or not may_repeat(job.id)
    or not (is_started_after(job, status) or is_id_waiting_again(job))
end

-- `latest:STATUSKEY` is about the latest job that has been seen with a chosen id: when it was asked
-- for (`at`), the `started` of its status, and that status once it has ended (`ending`).
local KEEP_LATEST_JOB = 7 * DAY

local function is_outdated(job)
  if not job.id or job.status_key == NO_KEY or not may_repeat(job.id) then return false end
  local at, started = unpack(call('HMGET', keys.latest_job(job.status_key), 'at', 'started'))
  local asked = at and time_asked(job)
  if not asked or asked >= tonumber(at) then return false end
  -- A status that seems older than the latest job's is from a producer whose clock is behind.
  return tonumber(started_in(read_string(job.status_key) or '') or started) >= tonumber(started)
end

local function note_latest(job)
  local asked = job.id and job.status_key ~= NO_KEY and may_repeat(job.id) and time_asked(job)
  local status = asked and read_string(job.status_key)
  if not status then return end
  local key, ending = keys.latest_job(job.status_key), has_ended(status) and status or ''
  call('HSET', key, 'at', string.format('%.17g', asked), 'started', started_in(status) or '0', 'ending', ending)
  call('EXPIRE', key, ending == '' and KEEP_LATEST_JOB or DAY)
end

-- Parts a job from its status if a later job has that now, and returns whether it did. The fetch
-- marks every job's status as running, which is undone here.
local function yield_status(job)
  if not is_outdated(job) then return false end
  local key, status = keys.latest_job(job.status_key), read_string(job.status_key)
  local at, ending = unpack(call('HMGET', key, 'at', 'ending'))
  if not job.number then call('SREM', keys.statuses_outside_queue, job.status_key) end
  if has_ended(status) then
    call('HSET', key, 'ending', status) -- PHP may have run the later job.
  elseif job.number and state_of(status) == State.RUNNING then
    local is_same = ending ~= '' and started_in(ending) == started_in(status)
    -- If not, the latest job may have ended before PHP wrote its status.
    local may_be_same = ending ~= '' and not is_started_after({id = job.id, queue_time = tonumber(at)}, status)
    if not is_same and is_id_waiting_again(job, tonumber(at)) then
      mark_waiting(job)
    elseif is_same or may_be_same then
      call('SET', job.status_key, ending, 'EX', DAY)
      wake_waiters(job.status_key)
    end
  end
  job.status_key = NO_KEY
  return true
end

-- For a running job that ends, so that this reaches neither the status nor the reply of a later one.
local function leave_later_job_alone(job)
  local status = job.id and may_repeat(job.id) and read_string(job.status_key)
  if not status then return end
  if state_of(status) == State.RUNNING and is_started_after(job, status) and is_id_waiting_again(job) then
    mark_waiting(job) -- Its claim took that status for its own.
    job.status_key = NO_KEY
  elseif not is_status_of(job, status) then
    job.status_key = NO_KEY
  end
end

-- Of the pending statuses under one key, only the last can still be waiting for its own.
local function note_pending(job, pending)
  local asked = time_asked(job) and string.format('%.17g', time_asked(job)) -- cjson would round it.
  local note = cjson.encode({id = job.id, queue_time = job.queue_time, asked = asked, ending = redis.sha1hex(pending)})
  call('SET', keys.pending_job(job.status_key), note, 'EX', 2 * Format.LATE_WINDOW)
end

-- A quick job may have ended on the status of an earlier one, which PHP is about to replace with its own.
local function pending_if_early(job, state, result)
  local is_early = job.number and job.queue_time and math.abs(now / 1000 - job.queue_time) < 1
  return is_early and may_repeat(job.id) and add_pending_status(job.status_key, state, result)
end

local function is_status_of_pending(pending, key, status)
  local note = read_string(keys.pending_job(key))
  if not note then -- It is old, or its id does not repeat.
    local ended = tonumber(string.sub(pending, 1, 10))
    return not is_started_after({id = string.match(key, '([^:_]*):%a+$'), queue_time = ended + Format.LATE_WINDOW}, status)
  end
  local job = cjson.decode(note)
  job.status_key = key
  return job.ending == redis.sha1hex(pending) and state_of(status) == State.WAITING
    and call('EXISTS', keys.pid(job.id)) == 0 and is_status_of(job, status)
end

-- Once a pending status has been written, older jobs with its id must leave that alone.
local function note_latest_from_pending(key)
  local job = cjson.decode(read_string(keys.pending_job(key)) or '{}')
  note_latest({id = job.id, status_key = key, queue_time = tonumber(job.asked or '')})
end
