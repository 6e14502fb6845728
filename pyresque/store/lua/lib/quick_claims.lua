-- A quick claim is a job that has left its queue without any script having read it. It is the list
-- `quick_claim(session)`: the payload, the queue, and the claim's number. It becomes an ordinary
-- claim once the job has lasted some 40 ms, or as soon as anything else needs it.

local function make_claim_ordinary(session)
  local quick = keys.quick_claim(session)
  local raw, queue, number = unpack(call('LRANGE', quick, 0, -1))
  if not raw or (call('HGET', keys.held(session), 'seq') or CLOSED) == CLOSED then return end
  allow_when_full()
  local job = job_of(queue, raw)
  job.has_started = true
  job.tracking = job.status_key == NO_KEY and Tracking.UNTRACKED or Tracking.UNKNOWN
  claim(session, tonumber(number), {job})
  delete(quick)
  call('HDEL', keys.quick_sessions, session)
end

-- For a script that is about to look for a job among the running ones.
local function make_claims_ordinary()
  for _, session in ipairs(call('HKEYS', keys.quick_sessions)) do make_claim_ordinary(session) end
end
