-- While `pyresque cancel` looks for a job, `cancelling:ID` keeps it from starting or being retried.
-- So the job either stays where the search will find it, or ends at its next move.

-- The marks expire by themselves, in case the caller dies before it removes them.
local function begin_cancel(id)
  bypass_maxmemory()
  upgrade_quick_claims()
  call('SET', keys.cancelling(id), '', 'EX', 60)
  call('SET', keys.any_cancel, '', 'EX', 60)
  call('SADD', keys.open_cancels, id)
  call('EXPIRE', keys.open_cancels, 60)
end

local function is_flow_being_cancelled(job)
  local flow = slot_of(job.id)
  local members = flow and member_prefix(flow)
  return members and call('EXISTS', keys.cancelling(members)) == 1
end

local function is_being_cancelled(job)
  return job.id and call('EXISTS', keys.cancelling(job.id)) == 1 or is_flow_being_cancelled(job)
end

-- A running job is also marked in its session, as it may outlast the search.
local function is_claim_cancelled(session, job)
  return call('HEXISTS', keys.session(session), 'cancelled:' .. job.number) == 1
    or is_being_cancelled(job)
end

-- So that the job can be looked up afterwards, whether or not it is tracked. Retrying a flow needs
-- the payloads of its members.
local function record_cancellation(job)
  if not job.id or job.id == '' or is_flow_being_cancelled(job) then return end
  job.replies = job.status_key ~= NO_KEY -- Only a worker knows whether its class has `reply=True`.
  call('HSET', keys.cancelled(job.id), 'at', now, 'queue', job.queue, 'payload', job.raw,
    'reason', job.reason or '')
  call('HINCRBY', keys.cancelled(job.id), 'count', 1)
  call('EXPIRE', keys.cancelled(job.id), slot_of(job.id) and KEEP_FAILED_FLOW or DAY)
end
