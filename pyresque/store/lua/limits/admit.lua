-- Lets a claimed job start, unless it is being cancelled, is held, or one of its limits has no room.
--
-- args:
--   session
--   number
--   serial:number       grows with each request of the session
--   rules               a digest of the worker's locks and rates
--   hold                its hold, or '' if it cannot be held
--   limits[name, count, period]  its lock first, if it has one
-- reply:
--   admission

local session, holder_name = args.session, pair(args.session, args.number)
local entry = call('HGET', keys.held(session), args.number)
bypass_maxmemory()
if not entry then -- It was taken back by this very request, whose reply was lost.
  local is_known = call('EXISTS', keys.held(session), keys.expired(session)) > 0
  return is_known and Admission.TAKEN_BACK or Admission.UNKNOWN_SESSION
end
-- A copy of this request that the network held up would block a job that has started since.
if args.serial <= tonumber(call('HGET', keys.session(session), 'asked') or 0) then
  return Admission.UNKNOWN_SESSION
end
call('HSET', keys.session(session), 'asked', digits(args.serial))
local first = args.limits[1]
if first and call('ZSCORE', keys.holders(first.name), holder_name) then
  return call('ZSCORE', keys.holders(args.hold), holder_name) and Admission.FIRST or Admission.ADMITTED
end

local job = held_job(args.number, entry)
if is_claim_cancelled(session, job) then
  for _, limit in ipairs(args.limits) do give_up_reservation(job, limit.name) end
  if args.hold ~= '' then give_up_reservation(job, args.hold) end
  finish({job}, Verdict.CANCELLED)
  let_go(keys.held(session), job)
  return Admission.TAKEN_BACK
end
local admission = args.hold == '' and Admission.ADMITTED or pass_hold(session, job, args.hold, args.limits, args.rules)
if admission == Admission.TAKEN_BACK then return admission end
for _, limit in ipairs(args.limits) do
  call('HSET', keys.limit(limit.name), 'count', limit.count, 'period', limit.period)
  -- A reservation whose job is still blocked belongs to another job with identical bytes.
  local has_turn = (reservation_of(job, limit.name) or STILL_BLOCKED) ~= STILL_BLOCKED
  local room, reserved = room_at(limit.name)
  local may_start = has_turn and room > 0 -- There is no room if a deploy has lowered the limit.
    or room > reserved and call('EXISTS', keys.wait_list(limit.name)) == 0
  if not may_start then
    local length = join_wait_list(job, limit.name, has_turn)
    let_go(keys.held(session), job)
    note_rules(limit.name, args.rules, length == 1)
    if job.lock then -- It keeps its turn at the lock, so that later jobs stay behind it.
      call('HSET', keys.reservations(job.lock), digest_of(job), pair(STILL_BLOCKED, job.queue))
      advance(job.lock)
    end
    if has_turn then
      give_up_reservation(job, limit.name)
    elseif length == 1 then
      advance(limit.name)
    end
    if admission == Admission.FIRST then pass_on_hold(args.hold, holder_name) end
    return Admission.TAKEN_BACK
  end
  job.lock = limit.name
end

for _, limit in ipairs(args.limits) do
  call('ZADD', keys.holders(limit.name), now, holder_name)
  if limit.period == '0' then call('HSET', keys.held_locks(session), job.number, limit.name) end
  give_up_reservation(job, limit.name)
end
return admission
