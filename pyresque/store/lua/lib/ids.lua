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

-- The status keys of the jobs at the tails of the queues.
local known_newest_jobs = false
local function newest_jobs()
  if known_newest_jobs then return known_newest_jobs end
  known_newest_jobs = {}
  local queues = try('SMEMBERS', keys.queues) or {}
  for i = 1, math.min(#queues, MOST_QUEUES_SEARCHED) do
    local last = (is_list(queues[i]) or 0) - 1
    for _, raw in ipairs(read_some('LRANGE', keys.queue(queues[i]), last, 50, -1, 50000)) do
      known_newest_jobs[job_of('', raw).status_key] = true
    end
  end
  return known_newest_jobs
end

local function is_id_waiting_again(job) return is_outside_queue(job.status_key) or newest_jobs()[job.status_key] end

-- For a job that has been claimed, whose status reads "waiting" only if it was written since. That
-- counts in whole seconds, so one that came in time is still not its own if another job has its id.
local function is_status_of(job, status)
  return state_of(status) ~= State.WAITING or not may_repeat(job.id)
    or not (is_started_after(job, status) or is_id_waiting_again(job))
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
  local note = cjson.encode({id = job.id, queue_time = job.queue_time, ending = redis.sha1hex(pending)})
  call('SET', keys.pending_job(job.status_key), note, 'EX', 2 * Format.LATE_WINDOW)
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
