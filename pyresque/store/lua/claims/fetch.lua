-- The hot path: completes the jobs that have simply completed, and claims up to `want` more.
-- `report.lua`, which is sent just ahead if need be, takes every other outcome.
--
-- args:
--   session
--   worker
--   pid
--   request             one more than the last; a request that comes twice does nothing again
--   last_reported       the claim that `report.lua` was to end last, or ''
--   first_claim:number  the number to give the first new claim
--   want:number
--   known_queues        how many queues there were when `*` was expanded, or ''
--   run_at              the date for `worker:WID`
--   holds_no_job:flag   so `worker:WID` is to show the first new claim, or nothing
--   working             or else a new record for `worker:WID`, or '' to leave it
--   queues[]            in the order of priority
--   completed[number, pid_key, status_key, result]
-- reply:
--   fetched             {code, claims, is_cancel_open, held_classes, the paused queues that have jobs,
--                       warning}. Each claim is a queue, a payload, a pid key and a status key, in one
--                       flat list.

local held = keys.held(args.session)
local request, last_request = tonumber(args.request), tonumber(call('HGET', held, 'seq'))
if not last_request then
  return {call('EXISTS', keys.expired(args.session)) == 1 and FetchCode.EXPIRED or FetchCode.UNKNOWN_SESSION}
end
if request < last_request then return {FetchCode.EXPIRED} end
if request == last_request then return {FetchCode.REPEATED} end
if args.last_reported ~= '' and call('HEXISTS', held, args.last_reported) == 1 then
  return {FetchCode.UNREPORTED}
end

local is_any_awaited, is_cancel_open, held_classes, has_turns =
  unpack(call('MGET', keys.any_awaited, keys.any_cancel, keys.held_classes, keys.any_turns))

-- running -> complete
local count = 0
for _, job in ipairs(args.completed) do
  count = count + let_go(held, job)
  if job.status_key ~= '' and end_status(job, State.COMPLETE, job.result) and is_any_awaited then
    wake_waiters(job.status_key)
  end
end
if count > 0 then count_processed(args.worker, count) else bypass_maxmemory() end
call('HSET', held, 'seq', args.request)

local code, room = FetchCode.MORE, args.want
if args.known_queues ~= '' and (try('SCARD', keys.queues) or 0) ~= tonumber(args.known_queues) then
  code, room = FetchCode.QUEUES_CHANGED, 0
end

-- queued -> running
local claims, paused, is_shown = {}, false, not args.holds_no_job
for _, queue in ipairs(args.queues) do
  if room == 0 then break end
  local length, most = try('LLEN', keys.queue(queue)) or 0, room
  if has_turns and takes_turns(queue) and is_list(queue) and not is_paused(queue) then
    code, most = FetchCode.TURNS, use_turns(queue, room)
  end
  if length > 0 and try('HEXISTS', keys.paused_queues, queue) == 1 then
    paused = paused or {}
    paused[#paused + 1] = queue
  elseif length > 0 and most > 0 then
    for _, raw in ipairs(claim(held, args.first_claim + args.want - room, queue, most)) do
      local id, prefix, queue_time = identify(raw)
      local pid_key, status_key = keys_of(id, prefix)
      local status = read_string(status_key)
      if status then
        call('MSET', pid_key, args.pid, status_key, status_record(status, State.RUNNING, 'null'))
      elseif pid_key ~= NO_KEY then
        call('SET', pid_key, args.pid)
      end
      if id and not is_shown then
        show_work(args.worker, args.run_at, queue, raw)
        is_shown = true
      end
      local at, may_have_status = #claims, status or status_key ~= NO_KEY and may_get_status(queue_time, length)
      claims[at + 1], claims[at + 2], claims[at + 3] = queue, raw, pid_key
      claims[at + 4] = may_have_status and status_key or false
      room = room - 1
    end
  end
  if code == FetchCode.TURNS then room = 0 end -- It has more jobs, so no later queue is served.
end

if not is_shown then call('DEL', keys.working(args.worker)) end
if args.working ~= '' then call('SET', keys.working(args.worker), args.working) end
return {room > 0 and FetchCode.DRAINED or code, claims, is_cancel_open and 1 or 0, held_classes, paused, warning}
