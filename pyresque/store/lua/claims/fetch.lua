-- The hot path: reports the jobs that have ended, and claims up to `want` more.
--
-- args:
--   session
--   worker
--   seq:number          grows with each fetch; repeating it gives the same reply and changes nothing
--   want:number
--   follows_quick:flag  a quick fetch has been sent since the last one of these
--   pid                 or '', to leave the pid keys to `show.lua`
--   run_at              the date for `worker:WID`
--   working             the record for `worker:WID`; '=' leaves it, '' shows the first new claim,
--                       and '-' leaves that to `show.lua`
--   known_queues        how many queues there were when `*` was expanded, or ''
--   forwarding          the worker's session if it has FORWARD_UNKNOWN, or ''
--   queues[]            in the order of priority
--   completed[number, pid_key, status_key, result]  the status key is '' if there can be none
--   outcomes[number, verdict, data, delay, replies] all other endings, and what needs more than that
-- reply:
--   code
--   warning
--   claims              numbered from `seq`
--   paused              the queues that have jobs but are paused, if any

local LARGE_PAYLOAD = 4000
local holder = {session = args.session, worker = args.worker}

if args.follows_quick then rarely().make_claim_ordinary(args.session) end
local last_seq = tonumber(call('HGET', keys.held(args.session), 'seq') or -1)
if last_seq < 0 then
  return {code = rarely().is_expired(args.session) and FetchCode.EXPIRED or FetchCode.UNKNOWN_SESSION}
elseif args.seq < last_seq then
  return {code = FetchCode.EXPIRED}
elseif args.seq == last_seq then -- The reply was lost, so give it again.
  local claims = {}
  for number = args.seq, math.huge do
    local entry = call('HGET', keys.held(args.session), digits(number))
    if not entry then return {code = FetchCode.MORE, claims = claims} end
    rarely().add_claim(claims, rarely().held_job(number, entry))
  end
end

for _, outcome in ipairs(args.outcomes) do rarely().apply_outcome(holder, outcome) end
if #args.completed > 0 then finish(args.completed, Verdict.DONE, holder) end
allow_when_full()

local code, jobs, taken, paused = args.want > 0 and FetchCode.DRAINED or FetchCode.MORE, {nil}, {}, nil
if args.known_queues ~= '' and (try('SCARD', keys.queues) or 0) ~= tonumber(args.known_queues) then
  code = FetchCode.QUEUES_CHANGED
end
for _, queue in ipairs(args.queues) do
  if code ~= FetchCode.DRAINED then break end
  local key = keys.queue(queue)
  local length = try('LLEN', key) or 0
  if length > 0 and is_paused(queue) then
    paused, length = paused or {}, 0
    paused[#paused + 1] = queue
  end
  local wanted = math.min(length, args.want - #jobs)
  local count = args.forwarding ~= '' and rarely().forward_unknown(args.forwarding, queue, wanted) or wanted
  if count > 0 then
    taken[key] = count
    local payloads, first = call('LRANGE', key, '0', digits(count - 1)), #jobs
    for i = 1, #payloads do
      local job = job_of(queue, payloads[i])
      local is_recent = length <= LONG_QUEUE
        or (job.queue_time and math.abs(now / 1000 - job.queue_time) < Format.LATE_WINDOW)
      job.tracking = is_recent and job.status_key ~= NO_KEY and Tracking.UNKNOWN or Tracking.UNTRACKED
      jobs[first + i] = job
    end
  end
  if #jobs == args.want or count < wanted then code = FetchCode.MORE end
end

-- `worker:WID` shows the oldest job that the runner holds.
local working_key, first, strings = keys.working(args.worker), jobs[1], nil
if args.working == '-' then
  if not first then delete(working_key) end
elseif args.working ~= '' then
  if args.working ~= '=' then strings = {working_key, args.working} end
elseif not (first and first.id) then
  delete(working_key)
elseif #first.raw < LARGE_PAYLOAD then
  strings = {working_key, working_record_start(first.queue, args.run_at) .. first.raw .. '}'}
else -- Lua hashes every byte of a string that it joins, so let Redis join this one.
  call('SET', working_key, working_record_start(first.queue, args.run_at))
  call('APPEND', working_key, first.raw)
  call('APPEND', working_key, '}')
end

local claims = claim(args.session, args.seq, jobs, args.pid ~= '' and args.pid, strings)
for key, count in pairs(taken) do call('LTRIM', key, digits(count), '-1') end
return {code = code, warning = warning, claims = claims, paused = paused}
