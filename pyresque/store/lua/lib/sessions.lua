-- Sessions. A worker has one, and so has each of its runners, with the worker's as its `parent`.
-- `held` has the field `seq`, the number of the runner's last fetch, and a field for each claim.

-- Every fetch is older than this `seq`, and so is refused.
local CLOSED = '1e18'

local function is_expired(session) return call('EXISTS', keys.expired(session)) == 1 end

-- The fields of Python's `Claim`. Whether a status can still turn up is not stored, so assume it can.
local function claim_of(job)
  return {job.number, job.queue, job.raw, job.pid_key, job.status_key ~= NO_KEY and job.status_key}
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
  upgrade_quick_claim(session)
  call('HSET', keys.held(session), 'seq', CLOSED)
  local claims = {}
  for i, job in ipairs(held_jobs(session)) do claims[i] = claim_of(job) end
  return claims
end

-- Writes php-resque's `worker:WID`. `raw` must be a job, or it would spoil that record.
local function show_work(worker, run_at, queue, raw)
  local key = keys.working(worker)
  local start = '{"queue":' .. cjson.encode(queue) .. ',"run_at":"' .. run_at .. '","payload":'
  if #raw < 4000 then return call('SET', key, start .. raw .. '}') end
  -- Lua hashes every byte of a string that it joins, so let Redis join a large one.
  call('SET', key, start)
  call('APPEND', key, raw)
  call('APPEND', key, '}')
end

local function unregister_worker(worker)
  delete(keys.working(worker), keys.worker_started(worker),
    keys.worker_processed_count(worker), keys.worker_failed_count(worker))
  try('SREM', keys.workers, worker)
end
