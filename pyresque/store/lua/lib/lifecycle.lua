-- Every move of a job. No script changes a job's state except through these.
--
--   enqueue    new               -> queued
--   schedule   new               -> scheduled
--   release    scheduled         -> queued
--   claim      queued            -> running
--   block      queued or running -> blocked
--   unblock    blocked           -> queued
--   retry      running           -> scheduled, or queued
--   requeue    running           -> queued
--   debounce   running           -> scheduled, in `debounce.lua`
--   revive     failed            -> queued
--   finish     any               -> complete, failed, cancelled or removed
--
-- Lua has no rollback, so a job is put in its next place before it is taken from the last. A
-- `holder` is the session that holds a job, with the id of its worker: {session, worker}.

local function push(queue, command, ...)
  local length = call(command, keys.queue(queue), ...)
  try('SADD', keys.queues, queue)
  return length
end

local function is_list(queue) return try('LLEN', keys.queue(queue)) end

local function is_paused(queue) return try('HEXISTS', keys.paused_queues, queue) == 1 end

-- For a job that has been queued before, or that was given its id when it was scheduled.
local function push_again(job, command)
  local length = push(job.queue, command, job.raw)
  if mark_waiting(job) then
    call('SREM', keys.statuses_outside_queue, job.status_key)
    update_position(job, command == 'RPUSH' and length - 1 or 0)
  end
end

local function keep_outside_queue(job)
  if mark_waiting(job) then call('SADD', keys.statuses_outside_queue, job.status_key) end
end

local function count_blocked(queue, change)
  if call('HINCRBY', keys.blocked_counts, queue, change) <= 0 then
    call('HDEL', keys.blocked_counts, queue)
  end
end

-- Takes jobs out of their session's hands, and frees their locks. Returns how many it held.
local function let_go(session, jobs)
  local numbers, pid_keys = {nil}, {nil}
  for i = 1, #jobs do
    local job = jobs[i]
    numbers[i], pid_keys[i] = job.number, job.pid_key
    if job.held_lock then rarely().unlock(session, job) end
  end
  delete(unpack(pid_keys))
  call('HDEL', keys.awaiting_status(session), unpack(numbers))
  return call('HDEL', keys.held(session), unpack(numbers))
end

-- new -> queued. `status_keys` are those of the tracked jobs among `payloads`.
local function enqueue(queue, payloads, status_keys)
  local length = push(queue, 'RPUSH', unpack(payloads))
  for _, key in ipairs(status_keys) do create_status(key) end
  return length
end

-- new or running -> scheduled. Returns the job's member of the sorted set.
local last_serial = 0
local function schedule(job, due)
  local member
  repeat
    last_serial = math.max(last_serial + 1, time[1] * 1000000 + time[2])
    member = string.format('%0' .. Format.SERIAL_LENGTH .. '.0f', last_serial) .. pair(job.queue, job.raw)
  until call('ZADD', keys.scheduled, 'NX', due, member) == 1
  keep_outside_queue(job)
  return member
end

-- new -> scheduled, in php-resque-scheduler's keys. Such a job gets its id only when it is due.
local function add_delayed_item(second, item)
  call('ZADD', keys.delayed_seconds, second, second)
  call('RPUSH', keys.delayed(second), item)
end

-- A producer that adds to the list after this also adds its second again.
local function forget_second_if_empty(second)
  if call('EXISTS', keys.delayed(second)) == 0 then call('ZREM', keys.delayed_seconds, second) end
end

-- scheduled -> queued
local function release(job, member)
  push_again(job, 'RPUSH')
  call('ZREM', keys.scheduled, member)
end

-- So that the runner reports what a flow or the followers of this job need.
local function note_dependants(job)
  if job.debounced then
    job.tracking = Tracking.FOLLOWED
  elseif job.tracking ~= Tracking.TRACKED then
    job.tracking, job.status_key = Tracking.FLOW_MEMBER, NO_KEY
  end
end

-- The fields of Python's Claim. They go into one flat list, which Redis sends much faster.
local function put_claim(claims, at, number, job)
  claims[at + 1], claims[at + 2], claims[at + 3] = number, job.queue, job.raw
  claims[at + 4], claims[at + 5], claims[at + 6] = job.pid_key, job.status_key, job.tracking
end

-- queued -> running. The caller takes the jobs from their queues. The claims are numbered from
-- `seq`. Without a `pid`, `show.lua` writes their pid keys and looks out for their statuses later.
-- `strings` are more keys and values to set. A job that is being cancelled ends instead. Returns
-- the claims.
local function claim(session, seq, jobs, pid, strings)
  local status_keys = {keys.any_cancel, NO_KEY}
  for i = 1, #jobs do status_keys[i + 1] = jobs[i].status_key end
  local statuses = #jobs > 0 and call('MGET', unpack(status_keys))

  local claims, count = {nil, nil, nil, nil, nil, nil}, 0
  local held, awaiting = {'seq', digits(seq), nil, nil}, nil
  for i = 1, #jobs do
    local job = jobs[i]
    if statuses[1] and not job.has_started and rarely().is_being_cancelled(job) then
      finish({job}, Verdict.CANCELLED)
    else
      local number = count == 0 and held[2] or digits(seq + count)
      held[2 * count + 3], held[2 * count + 4] = number, pair(job.queue, job.raw)
      if pid and job.pid_key ~= NO_KEY then
        strings = strings or {}
        strings[#strings + 1], strings[#strings + 2] = job.pid_key, pid
      end
      local is_member = job.id and string.sub(job.id, 1, 5) == 'flow-'
      if statuses[i + 1] then
        job.tracking = Tracking.TRACKED
        write_status(job.status_key, statuses[i + 1], State.RUNNING, 'null')
      elseif pid and job.tracking == Tracking.UNKNOWN and not is_member then
        awaiting = awaiting or {nil, nil}
        awaiting[#awaiting + 1], awaiting[#awaiting + 2] = number, pair('null', job.status_key)
      end
      if is_member or job.debounced then rarely().note_dependants(job) end
      put_claim(claims, 6 * count, seq + count, job)
      count = count + 1
    end
  end
  call('HSET', keys.held(session), unpack(held))
  if awaiting then call('HSET', keys.awaiting_status(session), unpack(awaiting)) end
  if strings then call('MSET', unpack(strings)) end
  return claims
end

-- queued or running -> blocked. The caller takes the job from where it was. `job.lock` names a lock
-- at which it keeps a reservation meanwhile. Returns the length of the wait list.
local function block(job, limit, command)
  local entry = pair(job.lock or '', pair(job.queue, job.raw))
  local length = call(command, keys.wait_list(limit), entry)
  keep_outside_queue(job)
  count_blocked(job.queue, 1)
  if length == 1 then
    call('HSET', keys.limit(limit), 'queue', job.queue)
  elseif read_field(keys.limit(limit), 'queue') ~= job.queue then
    call('HDEL', keys.limit(limit), 'queue')
  end
  return length
end

-- blocked -> queued, at the head of `queue` or else of its own. The caller removes its entry.
local function unblock(job, queue)
  count_blocked(job.queue, -1)
  job.queue = queue or job.queue
  push_again(job, 'LPUSH')
  -- Identical payloads share one reservation, so another job may have used this one.
  if job.lock ~= '' and reservation_of(job, job.lock) then reserve(job, job.lock) end
end

-- running -> scheduled, or queued if there is no delay. Returns the member, if it is scheduled.
local function retry(job, delay)
  -- A queue of the wrong type must not stop the worker, so its retry waits until it is mended.
  if delay > 0 or not is_list(job.queue) then return schedule(job, now + delay) end
  push_again(job, 'RPUSH')
end

-- running -> queued, at the head, as if it had never been claimed.
local function requeue(job)
  if not is_list(job.queue) then return schedule(job, now) end
  push_again(job, 'LPUSH')
end

-- failed or cancelled -> queued, by an operator. The caller removes its failure record.
local function revive(job)
  if job.id then delete(keys.cancelled(job.id)) end
  push_again(job, 'RPUSH')
  revive_member(job)
end

local function count_processed(worker, count)
  try('INCRBY', keys.processed_count, count)
  if worker then try('INCRBY', keys.worker_processed_count(worker), count) end
end

local function count_failed(worker, count)
  try('INCRBY', keys.failed_count, count)
  if worker then try('INCRBY', keys.worker_failed_count(worker), count) end
end

-- What an ending other than "complete" leaves behind, and what it frees.
local function record_ending(job, verdict, worker)
  allow_when_full()
  if job.record then
    call('RPUSH', keys.failed, job.record)
    count_failed(worker, '1')
  end
  if job.state then call('SREM', keys.statuses_outside_queue, job.status_key) end
  if job.state == JobState.BLOCKED then
    count_blocked(job.queue, -1)
    if job.lock ~= '' then give_up_reservation(job, job.lock) end
  end
  if verdict == Verdict.CANCELLED or verdict == Verdict.EXPIRED then record_cancellation(job) end
  if verdict == Verdict.REMOVED then delete(job.status_key) end
end

-- any state -> complete, failed, cancelled or removed. Every ending passes through here.
--
-- A job may have a `result`, a `reason`, a `record` for the failed list, and a `state` if it is
-- scheduled or blocked. The caller takes it from where it was, unless it gives the `holder` of
-- running jobs.
local function finish(jobs, verdict, holder)
  if verdict ~= Verdict.DONE then
    for _, job in ipairs(jobs) do rarely().record_ending(job, verdict, holder and holder.worker) end
  end
  local watched = with_status(jobs)
  if holder then
    local count = holder.session and let_go(holder.session, jobs) or #jobs
    if count > 0 then count_processed(holder.worker, digits(count)) end
  end
  if watched and verdict ~= Verdict.REMOVED then
    end_statuses(watched, verdict == Verdict.DONE and State.COMPLETE
      or verdict == Verdict.FAILED and State.FAILED or State.CANCELLED)
  end
  local has_members = false
  for i = 1, #jobs do
    if jobs[i].debounced then rarely().end_followers(jobs[i], verdict) end
    has_members = has_members or (jobs[i].status_key ~= '' and is_in_flow(jobs[i]))
  end
  if has_members then rarely().end_members(jobs, verdict) end
end

-- Carries out a runner's outcome for one job. A job that is no longer held is skipped, so a second
-- try does no harm. Returns the verdict that applied, and the member if the job is now scheduled.
local function apply_outcome(holder, outcome)
  local session, verdict = holder.session, outcome.verdict
  local entry = call('HGET', keys.held(session), outcome.number)
  if not entry then return end
  allow_when_full()
  local job = held_job(outcome.number, entry)
  job.held_lock = call('HGET', keys.held_locks(session), job.number)
  job.replies = outcome.replies == '1' and job.status_key ~= NO_KEY

  if verdict == Verdict.EXPIRED then
    for _, limit in ipairs(cjson.decode(outcome.data)) do give_up_reservation(job, limit) end
    job.reason = 'It expired before it could start.'
    finish({job}, verdict, holder)
    return verdict
  elseif verdict == Verdict.DONE or verdict == Verdict.FAILED or verdict == Verdict.CANCELLED then
    job[verdict == Verdict.DONE and 'result' or 'record'] = outcome.data
    finish({job}, verdict, holder)
    return verdict
  end
  if is_claim_cancelled(session, job) then
    finish({job}, Verdict.CANCELLED, holder)
    return Verdict.CANCELLED
  end
  local member
  if verdict == Verdict.FLOW then
    return hand_over_to_flow(holder, job, outcome.data)
  elseif verdict == Verdict.DEBOUNCE then
    local digest, raw = unpair(outcome.data)
    debounce(job_of(job.queue, raw), digest, tonumber(outcome.delay))
  elseif verdict == Verdict.RETRY then
    job.raw = outcome.data
    job.queue_time = select(3, identify(job.raw))
    member = retry(job, tonumber(outcome.delay))
    count_processed(holder.worker, '1')
  else
    job.raw = outcome.data ~= '' and outcome.data or job.raw
    member = requeue(job)
  end
  let_go(session, {job})
  return verdict, member
end
