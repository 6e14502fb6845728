-- A worker's heartbeat, for its own session and those of its runners.
--
-- args:
--   worker
--   lease:number        in ms
--   started             a date
--   run_at              the date now
--   state               starting, ready, paused or stopping
--   sessions[name, commands_seen]  the worker's first, and then its runners', oldest first
-- reply:
--   sessions            for each, its LeaseState and the commands that it has not seen yet

-- Updates the statuses that PHP wrote only after their job had started.
local function update_late_statuses(session)
  local fields = call('HGETALL', keys.awaiting_status(session))
  for i = 1, #fields, 2 do
    local number, progress, status_key = fields[i], unpair(fields[i + 1])
    local old = read_string(status_key)
    if old then
      if state_of(old) == State.WAITING and call('HEXISTS', keys.held(session), number) == 1 then
        write_status(status_key, old, State.RUNNING, progress)
      end
      call('HDEL', keys.awaiting_status(session), number)
    end
  end
end

-- A runner that goes idle deletes `worker:WID` even if an earlier runner still has a job.
local function show_oldest_job(session)
  if call('HLEN', keys.held(session)) <= 1 or call('EXISTS', keys.working(args.worker)) == 1 then return end
  local job = held_jobs(session)[1]
  if job.id then
    call('SET', keys.working(args.worker), working_record_start(job.queue, args.run_at) .. job.raw .. '}')
  end
end

-- A fetch stores no time, so this is how long a job had run if its runner is killed.
local function note_starts(session)
  if call('HLEN', keys.held(session)) <= 1 then return end
  local known, starts = cjson.decode(call('HGET', keys.session(session), 'starts') or '{}'), {}
  for _, number in ipairs(try('HKEYS', keys.held(session)) or {}) do
    if number ~= 'seq' then starts[number] = known[number] or now end
  end
  call('HSET', keys.session(session), 'starts', cjson.encode(starts), 'seen', digits(now))
end

local function keep_registered(session)
  call('HSET', keys.session(session), 'state', args.state)
  call('HSETNX', keys.owners, args.worker, session)
  if try('SADD', keys.workers, args.worker) == 1 then -- A PHP worker had pruned it.
    call('SET', keys.worker_started(args.worker), args.started)
  end
end

allow_when_full()
local replies = {}
for i, session in ipairs(args.sessions) do
  if is_expired(session.name) then
    replies[i] = {LeaseState.EXPIRED, {}}
  elseif call('EXISTS', keys.session(session.name)) == 0 then
    replies[i] = {LeaseState.UNKNOWN, {}}
  else
    call('ZADD', keys.leases, now + args.lease, session.name)
    if i == 1 then
      keep_registered(session.name)
    else
      update_late_statuses(session.name)
      show_oldest_job(session.name)
      note_starts(session.name)
    end
    replies[i] = {LeaseState.ALIVE, call('LRANGE', keys.commands(session.name), session.commands_seen, -1)}
  end
end
return replies
