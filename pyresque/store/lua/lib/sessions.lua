-- Sessions. A worker has one, and so has each of its runners, with the worker's as its `parent`.
-- `held` has the field `seq`, the number of the runner's last fetch, and a field for each claim.

-- Every fetch is older than this `seq`, and so is refused.
local CLOSED = '1e18'

local function is_expired(session) return call('EXISTS', keys.expired(session)) == 1 end

-- For a job that is held already.
local function add_claim(claims, job)
  job.tracking = job.status_key == NO_KEY and Tracking.UNTRACKED
    or read_string(job.status_key) and Tracking.TRACKED or Tracking.UNKNOWN
  if job.debounced or is_in_flow(job) then note_dependants(job) end
  put_claim(claims, #claims, tonumber(job.number), job)
end

-- The jobs that a session holds, oldest first.
local function held_jobs(session)
  local fields, jobs = call('HGETALL', keys.held(session)), {}
  for i = 1, #fields, 2 do
    if fields[i] ~= 'seq' then jobs[#jobs + 1] = held_job(tonumber(fields[i]), fields[i + 1]) end
  end
  table.sort(jobs, function(a, b) return a.number < b.number end)
  return jobs
end

-- Voids whatever the session's runner still has on its way, and lists its claims.
local function close_session(session)
  call('HSET', keys.held(session), 'seq', 0) -- in case a 0.1.0 worker has closed it before
  make_claim_ordinary(session)
  call('HSET', keys.held(session), 'seq', CLOSED)
  local claims = {}
  for _, job in ipairs(held_jobs(session)) do add_claim(claims, job) end
  return claims
end

-- How php-resque's `worker:WID` record starts. The payload and a brace follow.
local function working_record_start(queue, run_at)
  return '{"queue":' .. cjson.encode(queue) .. ',"run_at":"' .. run_at .. '","payload":'
end

local function unregister_worker(worker)
  delete(keys.working(worker), keys.worker_started(worker),
    keys.worker_processed_count(worker), keys.worker_failed_count(worker))
  try('SREM', keys.workers, worker)
end
