-- Every move of a job. No script changes a job's place except through these.
--
--   enqueue    new               -> queued
--   schedule   new               -> scheduled
--   release    scheduled         -> queued
--   claim      queued            -> running
--   move       queued            -> queued, elsewhere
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

-- For what follows once a job is in its next place. If an error ended the script there, each new try
-- would put it there once more.
local function afterwards(bookkeeping)
  local ok, problem = pcall(bookkeeping)
  if not ok then warning = type(problem) == 'table' and problem.err or problem end
end

local function push(queue, command, ...)
  local length = call(command, keys.queue(queue), ...)
  try('SADD', keys.queues, queue)
  if command == 'LPUSH' and takes_turns(queue) then mark_ahead(queue, ...) end
  return length
end

-- Whether jobs can be pushed onto it, as its key is a list or does not exist.
local function is_list(queue) return try('LLEN', keys.queue(queue)) ~= nil end

local function queue_length(queue) return try('LLEN', keys.queue(queue)) or 0 end

local function is_paused(queue) return try('HEXISTS', keys.paused_queues, queue) == 1 end

-- For a job that has been queued before, or that was given its id when it was scheduled.
local function push_again(job, command)
  local length = push(job.queue, command, job.raw)
  afterwards(function()
    if yield_status(job) then return end
    call('SREM', keys.statuses_outside_queue, job.status_key) -- Also if the status has been deleted since.
    if not mark_waiting(job) then return end
    note_latest(job)
    update_position(job, command == 'RPUSH' and length - 1 or 0)
  end)
end

local function keep_outside_queue(job)
  if yield_status(job) or not mark_waiting(job) then return end
  note_latest(job)
  call('SADD', keys.statuses_outside_queue, job.status_key)
end

local function count_blocked(queue, change)
  if call('HINCRBY', keys.blocked_counts, queue, change) <= 0 then
    call('HDEL', keys.blocked_counts, queue)
  end
end

-- Takes a job out of its session's `held`. Returns 1 if it was there.
local function let_go(held, job)
  call('DEL', job.pid_key)
  return call('HDEL', held, job.number)
end

-- new -> queued. `status_keys` are those of the tracked jobs among `payloads`.
local function enqueue(queue, payloads, status_keys, at_front)
  local length = push(queue, at_front and 'LPUSH' or 'RPUSH', unpack(payloads))
  for _, key in ipairs(status_keys) do create_status(key) end
  return length
end

local last_serial = 0

-- new or running -> scheduled. Returns the job's member of the sorted set.
local function schedule(job, due)
  local member
  repeat
    last_serial = math.max(last_serial + 1, time[1] * 1000000 + time[2])
    member = string.format('%0' .. Format.SERIAL_LENGTH .. '.0f', last_serial) .. pair(job.queue, job.raw)
  until call('ZADD', keys.scheduled, 'NX', due, member) == 1
  afterwards(function()
    keep_outside_queue(job)
    update_position(job, 0, tonumber(due), 'member', member)
  end)
  return member
end

-- new -> scheduled, in php-resque-scheduler's keys. Such a job gets its id only when it is due.
local function add_delayed_item(second, item)
  call('ZADD', keys.delayed_seconds, second, second)
  call('RPUSH', keys.delayed(second), item)
end

-- Ruby and Node keep a set of the lists that an item is in, named with or without the namespace.
local function unindex_item(second, item)
  local list = keys.delayed(second)
  try('SREM', keys.delayed_index(item), list, string.sub(list, #namespace + 1))
end

-- A producer that adds to the list after this also adds its second again.
local function forget_second_if_empty(second)
  if call('EXISTS', keys.delayed(second)) == 0 then call('ZREM', keys.delayed_seconds, second) end
end

-- scheduled -> queued
local function release(job, member)
  push_again(job, is_for_front(job.raw) and 'LPUSH' or 'RPUSH')
  call('ZREM', keys.scheduled, member)
end

-- queued -> running, for the first `most` jobs of a queue, numbered from `first`. Returns their payloads.
local function claim(held, first, queue, most)
  local key = keys.queue(queue)
  local payloads = call('LRANGE', key, '0', digits(most - 1))
  for i = 1, #payloads do call('HSET', held, digits(first + i - 1), pair(queue, payloads[i])) end
  call('LTRIM', key, digits(#payloads), '-1')
  return payloads
end

-- queued -> queued, at the head or the tail of `queue`. The caller takes the jobs from where they were.
local function move(queue, command, ...) push(queue, command, ...) end

-- queued or running -> blocked. The caller takes the job from where it was. `job.lock` names a lock
-- at which it keeps a reservation meanwhile. Returns the length of the wait list.
local function block(job, limit, command)
  local entry = pair(job.lock or '', pair(job.queue, job.raw))
  local length = call(command, keys.wait_list(limit), entry)
  afterwards(function()
    keep_outside_queue(job)
    update_position(job, command == 'RPUSH' and length - 1 or 0, now, 'limit', limit, 'lock', job.lock or '')
    count_blocked(job.queue, 1)
    if length == 1 then
      call('HSET', keys.limit(limit), 'queue', job.queue)
    elseif call('HGET', keys.limit(limit), 'queue') ~= job.queue then
      call('HDEL', keys.limit(limit), 'queue')
    end
  end)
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
  count = digits(count)
  try('INCRBY', keys.processed_count, count)
  if worker then try('INCRBY', keys.worker_processed_count(worker), count) end
end

local function count_failed(worker, count)
  try('INCRBY', keys.failed_count, count)
  if worker then try('INCRBY', keys.worker_failed_count(worker), count) end
end

-- What an ending other than "complete" leaves behind, and what it frees.
local function record_ending(job, verdict, worker)
  bypass_maxmemory()
  if job.record then
    call('RPUSH', keys.failed, job.record)
    count_failed(worker, '1')
  end
  afterwards(function()
    if job.state then call('SREM', keys.statuses_outside_queue, job.status_key) end
    if job.state == JobState.BLOCKED then
      count_blocked(job.queue, -1)
      if job.lock ~= '' then give_up_reservation(job, job.lock) end
    end
    if verdict == Verdict.CANCELLED or verdict == Verdict.EXPIRED then record_cancellation(job) end
    if verdict == Verdict.REMOVED then delete(job.status_key) end
  end)
end

-- A job that is done but has a `reason` has lost its result, so its token must not read complete.
local function end_token(job, verdict)
  local state = (verdict == Verdict.CANCELLED or verdict == Verdict.EXPIRED) and State.CANCELLED
    or verdict == Verdict.DONE and not job.reason and State.COMPLETE or State.FAILED
  local result = job.result or 'null'
  if job.reason then result = with_reason(result, job.reason) end
  if job.has_secret then result = result .. ',"has_secret":true' end
  local old, pending = end_status(job, state, result)
  if old then
    wake_waiters(job.status_key)
    note_latest(job)
    pending = pending_if_early(job, state, result)
  end
  if pending and may_repeat(job.id) then note_pending(job, pending) end
  if job.replies then push_reply(job, status_record(old, state, result)) end
end

-- any state -> complete, failed, cancelled or removed. Every ending passes through here but a plain
-- completion, for which `fetch.lua` calls the three functions that it needs.
--
-- A job may have a `result`, a `reason`, a `record` for the failed list, and a `state` if it is
-- scheduled or blocked. The caller takes it from where it was, unless it gives the `holder` of
-- running jobs. A holder counts them as processed; that of a PHP worker's job has no session.
local function finish(jobs, verdict, holder)
  local members = {}
  for _, job in ipairs(jobs) do
    if not yield_status(job) and holder and holder.session then leave_later_job_alone(job) end
    if verdict ~= Verdict.DONE then record_ending(job, verdict, holder and holder.worker) end
    if holder and holder.session then
      count_processed(holder.worker, let_go(keys.held(holder.session), job))
    elseif holder then
      count_processed(holder.worker, 1)
    end
    job.is_member = slot_of(job.id)
    if job.is_member then members[#members + 1] = job end
    if verdict ~= Verdict.REMOVED and job.status_key ~= NO_KEY then end_token(job, verdict) end
    if job.debounced then end_followers(job, verdict) end
  end
  if #members > 0 then end_members(members, verdict) end
end

local function with_outcome(job, outcome)
  job.number, job.has_secret = outcome.number, outcome.has_secret == '1'
  job.replies = outcome.replies == '1' and job.status_key ~= NO_KEY
  job.result = outcome.verdict == Verdict.DONE and outcome.data or nil
  job.reason = outcome.reason ~= '' and outcome.reason or nil
  return job
end

-- The job that an outcome is for. Nothing if it is no longer held, so a second try does no harm.
local function ended_job(session, outcome)
  local entry = call('HGET', keys.held(session), outcome.number)
  return entry and with_outcome(held_job(outcome.number, entry), outcome) or nil
end

local function move_on(holder, job, outcome)
  local verdict = outcome.verdict
  if verdict == Verdict.EXPIRED then
    for _, limit in ipairs(cjson.decode(outcome.data)) do give_up_reservation(job, limit) end
  elseif verdict == Verdict.FAILED or verdict == Verdict.CANCELLED then
    job.record = outcome.data
  elseif verdict ~= Verdict.DONE and is_claim_cancelled(holder.session, job) then
    verdict = Verdict.CANCELLED
  end

  local member
  if verdict == Verdict.FLOW then
    return hand_over_to_flow(holder, job, outcome.data)
  elseif verdict == Verdict.DEBOUNCE then
    local digest, raw = unpair(outcome.data)
    local waiting = job_of(job.queue, raw)
    waiting.number = job.number
    yield_status(waiting)
    debounce(waiting, digest, tonumber(outcome.delay))
  elseif verdict == Verdict.RETRY then
    job.raw = outcome.data
    job.queue_time = select(3, identify(job.raw))
    member = retry(job, tonumber(outcome.delay))
    count_processed(holder.worker, 1)
  elseif verdict == Verdict.REQUEUE then
    job.raw = outcome.data ~= '' and outcome.data or job.raw
    member = requeue(job)
  else
    finish({job}, verdict, holder)
    return verdict
  end
  let_go(keys.held(holder.session), job)
  return verdict, member
end

-- Carries out a runner's outcome for one job. Returns the verdict that applied, and the member if
-- the job is now scheduled.
local function apply_outcome(holder, outcome)
  local job = ended_job(holder.session, outcome)
  if not job then return end
  bypass_maxmemory()
  local verdict, member = move_on(holder, job, outcome)
  unlock(holder.session, job)
  return verdict, member
end
