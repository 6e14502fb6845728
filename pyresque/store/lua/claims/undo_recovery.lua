-- A runner whose session expired has completed these jobs after all. This takes back the failure or
-- the retry that was recorded for each, unless the retry has begun or an operator has dealt with it.
--
-- args:
--   session
--   completed[queue, raw, number, verdict, data, delay, replies, reason, has_secret]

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
for _, outcome in ipairs(args.completed) do
  local job = with_outcome(job_of(outcome.queue, outcome.raw), outcome)
  local recorded = not apply_outcome({session = args.session}, outcome)
    and call('HGET', keys.expired(args.session), job.number)
  if recorded then
    if take_back(job, unpair(recorded)) then finish({job}, Verdict.DONE) end
    call('HDEL', keys.expired(args.session), job.number)
  end
end
