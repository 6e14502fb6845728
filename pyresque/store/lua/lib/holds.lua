-- Holds. A hold is a lock with one more field, `until`, before which it has no room. Then one job
-- goes first, as the lock's holder. If that job ends by itself and does not hold again, the hold is
-- lifted, and lasts only until its wait list has moved up. Otherwise the next job goes first.
--
-- The set `holds` names them. While there is any, `held_classes` has a line for each class that has
-- asked for one, by which the fetch tells runners which jobs must ask for admission.

local LIFTED = 0 -- in place of `until`
local KEEP_UNUSED_HOLD = 3600000 -- Its jobs may still be in their queue, behind others.

local function places_at_hold(held_until)
  return held_until == LIFTED and MOST_TURNS_AT_ONCE or now < held_until and 0 or 1
end

-- For a hold that nobody is going through. Nothing if it is over.
local function next_change_of_hold(held_until)
  local change = now < held_until and held_until or held_until + KEEP_UNUSED_HOLD
  return now < change and change
end

local function end_of_hold(hold) return tonumber(call('HGET', keys.limit(hold), 'until') or '') end

local function is_holding(hold) return (end_of_hold(hold) or LIFTED) ~= LIFTED end

local function forget_hold(hold)
  call('SREM', keys.holds, hold)
  if call('EXISTS', keys.holds) == 0 then delete(keys.held_classes) end
end

local function start_hold(hold, class, duration)
  local held_until = math.max(now + duration, end_of_hold(hold) or 0)
  call('HSET', keys.limit(hold), 'count', 1, 'period', 0, 'until', digits(held_until))
  delete(keys.holders(hold)) -- A job that went first before this is too early to end it.
  call('SADD', keys.holds, hold)
  local classes = read_string(keys.held_classes) or '\n'
  if not string.find(classes, '\n' .. class .. '\n', 1, true) then
    call('SET', keys.held_classes, classes .. class .. '\n')
  end
  advance(hold)
end

local function lift_hold(hold)
  call('HSET', keys.limit(hold), 'until', LIFTED)
  delete(keys.holders(hold))
  advance(hold)
end

-- Blocks a claimed job if it is held. Returns its Admission, as far as the hold is concerned.
local function pass_hold(session, job, hold, limits, rules)
  local held_until, holder_name = end_of_hold(hold), pair(session, job.number)
  if not held_until then
    forget_hold(hold) -- A worker of 0.2.0 deletes the limit, but knows nothing of `holds`.
    return Admission.ADMITTED
  end
  if call('ZSCORE', keys.holders(hold), holder_name) then return Admission.FIRST end

  local has_turn, admission = reservation_of(job, hold), Admission.FIRST
  local room, reserved = room_at(hold)
  local is_next = has_turn or reserved == 0 and call('EXISTS', keys.wait_list(hold)) == 0
  -- A turn at another limit counts too, or two wait lists could swap their jobs for ever.
  for _, limit in ipairs(limits) do is_next = is_next or reservation_of(job, limit.name) end
  if held_until == LIFTED then
    admission = Admission.ADMITTED
  elseif room > 0 and is_next then
    call('ZADD', keys.holders(hold), now, holder_name)
  else
    admission = Admission.TAKEN_BACK
    note_rules(hold, rules, join_wait_list(job, hold, has_turn) == 1)
    let_go(keys.held(session), job)
    for _, limit in ipairs(limits) do give_up_reservation(job, limit.name) end
  end
  give_up_reservation(job, hold)
  return admission
end

-- For a job that was to go first, and does not start after all.
local function pass_on_hold(hold, holder_name)
  if call('ZREM', keys.holders(hold), holder_name) == 1 then advance(hold) end
end

-- The `duration` is 0 from a job that went first and does not hold again.
local function report_hold(session, hold)
  if call('HEXISTS', keys.held(session), hold.number) == 0 then return end -- This is a second try.
  if hold.duration ~= '0' then return start_hold(hold.name, hold.class, tonumber(hold.duration)) end
  if call('ZSCORE', keys.holders(hold.name), pair(session, hold.number)) then lift_hold(hold.name) end
end
