-- A runner whose session expired has completed these jobs after all. This takes back the failure or
-- the retry that was recorded for each, unless the retry has begun or an operator has dealt with it.
--
-- args:
--   session
--   completed[number, queue, raw, result, replies, reason]

local function take_back(job, place, data)
  if place == 'failed' then
    local was_there = call('LREM', keys.failed, -1, data) == 1
    if was_there then count_failed(nil, '-1') end
    return was_there
  elseif place == 'waiting' then
    if call('ZREM', keys.scheduled, data) == 1 then
      call('SREM', keys.statuses_outside_queue, job.status_key)
      return true
    end
    data = scheduled_job(data).raw
  end
  return call('LREM', keys.queue(job.queue), -1, data) == 1
end

bypass_maxmemory()
for _, one in ipairs(args.completed) do
  local job = job_of(one.queue, one.raw)
  job.number, job.result, job.reason = one.number, one.result, one.reason ~= '' and one.reason or nil
  job.replies = one.replies == '1' and job.status_key ~= NO_KEY
  local outcome = {number = job.number, verdict = Verdict.DONE, data = job.result, replies = one.replies, reason = one.reason}
  local recorded = not apply_outcome({session = args.session}, outcome)
    and call('HGET', keys.expired(args.session), job.number)
  if recorded then
    if take_back(job, unpair(recorded)) then finish({job}, Verdict.DONE) end
    call('HDEL', keys.expired(args.session), job.number)
  end
end
