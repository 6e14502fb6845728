-- A worker's heartbeat, for its own session and those of its runners.
--
-- args:
--   worker
--   lease:number        in ms
--   started             a date
--   run_at              the date now
--   state               starting, ready, paused, stopping or stuck
--   sessions[name, commands_seen]  the worker's first, and then its runners', oldest first
-- reply:
--   sessions            for each, its LeaseState and the commands that it has not seen yet

-- The numbers of a runner's claims, oldest first.
local function held_numbers(session)
  local numbers = {}
  for _, field in ipairs(call('HKEYS', keys.held(session))) do numbers[#numbers + 1] = tonumber(field) end
  table.sort(numbers)
  return numbers
end

local function job_numbered(session, number)
  return held_job(number, call('HGET', keys.held(session), digits(number)))
end

-- PHP may write a status only after its job has started. `awaiting_status` has a field for each claim
-- that was looked at: pair(its progress, its status key), or '' once there is nothing to wait for.
local function update_late_statuses(session, numbers)
  local key, awaited, budget = keys.awaiting_status(session), {}, MOST_STEP_BYTES
  local fields = call('HGETALL', key)
  for i = 1, #fields, 2 do awaited[tonumber(fields[i])] = fields[i + 1] end
  for _, number in ipairs(numbers) do
    local entry = awaited[number]
    if not entry and budget > 0 then
      local job = job_numbered(session, number)
      entry, budget = pair('null', job.status_key), budget - math.max(#job.raw, MOST_STEP_BYTES / 100)
    end
    if entry and entry ~= '' then
      local progress, status_key = unpair(entry)
      local old = read_string(status_key)
      if state_of(old) == State.WAITING and is_status_of(job_numbered(session, number), old) then
        write_status(status_key, old, State.RUNNING, progress)
      end
      if old or not awaited[number] then call('HSET', key, digits(number), old and '' or entry) end
    end
    awaited[number] = nil
  end
  for ended in pairs(awaited) do call('HDEL', key, digits(ended)) end
end

-- A fetch stores no time, so this is how long a job had run if its runner is killed.
local function note_starts(session, numbers)
  local known, starts = cjson.decode(call('HGET', keys.session(session), 'starts') or '{}'), {}
  for _, number in ipairs(numbers) do starts[digits(number)] = known[digits(number)] or now end
  call('HSET', keys.session(session), 'starts', cjson.encode(starts), 'seen', digits(now))
end

local function look_after_claims(session)
  local numbers = held_numbers(session)
  update_late_statuses(session, numbers)
  if #numbers == 0 then return end
  note_starts(session, numbers)
  -- A runner that goes idle deletes `worker:WID` even if an earlier runner still has a job.
  local job = call('EXISTS', keys.working(args.worker)) == 0 and job_numbered(session, numbers[1])
  if job and job.id then show_work(args.worker, args.run_at, job.queue, job.raw) end
end

local function keep_registered(session)
  if call('HGET', keys.session(session), 'state') ~= args.state then
    call('HSET', keys.session(session), 'state', args.state, 'since', digits(now))
  end
  if args.state ~= 'starting' then call('HDEL', keys.session(session), 'error') end
  call('HSETNX', keys.owners, args.worker, session)
  if try('SADD', keys.workers, args.worker) == 1 then -- A PHP worker had pruned it.
    call('SET', keys.worker_started(args.worker), args.started)
  end
end

bypass_maxmemory()
local replies = {}
for i, session in ipairs(args.sessions) do
  if is_expired(session.name) then
    replies[i] = {LeaseState.EXPIRED, {}}
  elseif call('EXISTS', keys.session(session.name)) == 0 then
    replies[i] = {LeaseState.UNKNOWN, {}}
  else
    call('ZADD', keys.leases, now + args.lease, session.name)
    if i == 1 then keep_registered(session.name) else look_after_claims(session.name) end
    replies[i] = {LeaseState.ALIVE, call('LRANGE', keys.commands(session.name), session.commands_seen, -1)}
  end
end
return replies
