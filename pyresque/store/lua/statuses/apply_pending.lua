-- Writes the endings of jobs to the statuses that PHP has created since. Each new pending status is
-- checked at once. After that they are checked in rotation, until their time is up.
--
-- A pending status is ten digits of time, a state, and pair(status key, result or '').
--
-- args:
--   is_urgent:flag      check the older ones too, even if another process has just done so
-- reply:
--   has_more            there is more to do right now
--   count               of those still pending

local BATCH, CHECK_EVERY = Format.PENDING_BATCH, 50
-- Nearly all statuses come within moments, and a long rotation would keep those waiting. So past
-- MOST_WATCHED, the pending statuses that are no longer YOUNG move to a rotation of their own.
local MOST_WATCHED, YOUNG, MOST_OLDER = 100000, 5, 500000

local watched, older = keys.pending_statuses, keys.older_pending_statuses
local is_crowded = call('LLEN', watched) > MOST_WATCHED

local ages = {}
local function age_of(pending)
  local second = string.sub(pending, 1, 10)
  ages[second] = ages[second] or math.abs(time[1] - second)
  return ages[second]
end

-- A job that failed and then completed after all has two pending statuses, checked in any order.
local function is_newer(pending, state)
  return state == State.WAITING or (state == State.FAILED and string.sub(pending, 11, 11) == State.COMPLETE)
end

-- The status that a job with a repeated id has ended on may be an earlier job's, with its own to come.
local function may_yet_be_replaced(key, age) return age <= 1 and call('EXISTS', keys.pending_job(key)) == 1 end

local function apply(pending, old)
  local key, result = unpair(string.sub(pending, 12))
  if not is_status_of_pending(pending, key, old) then return end
  result = result ~= '' and result or read_string(keys.pending_result(key))
  if result then
    write_status(key, old, string.sub(pending, 11, 11), result)
  else
    write_status(key, old, State.FAILED, with_reason('null', 'Its ending was dropped before its status was written.'))
  end
  delete(keys.pending_result(key))
  note_latest_from_pending(key)
end

-- Checks the head of a list, and moves what is still pending to the end of a rotation.
local function check(list)
  local batch, status_keys, kept = call('LRANGE', list, 0, BATCH - 1), {}, {[watched] = {}, [older] = {}}
  if #batch == 0 then return false end
  for i = 1, #batch do
    local length, start = string.match(batch[i], '^(%d+):()', 12)
    status_keys[i] = string.sub(batch[i], start, start + length - 1)
  end
  for i, status in ipairs(call('MGET', unpack(status_keys))) do
    local age = age_of(batch[i])
    -- The status is read again, as an earlier one of this batch may have changed it.
    if status and is_newer(batch[i], state_of(read_string(status_keys[i]))) then
      apply(batch[i], status)
    elseif age <= Format.LATE_WINDOW and (not status or may_yet_be_replaced(status_keys[i], age)) then
      local rotation = kept[(list == older or is_crowded and age > YOUNG) and older or watched]
      rotation[#rotation + 1] = batch[i]
    end
  end
  call('LTRIM', list, #batch, -1)
  if #kept[watched] > 0 then call('RPUSH', watched, unpack(kept[watched])) end
  if #kept[older] > 0 and call('LLEN', older) + #kept[older] <= MOST_OLDER then
    call('RPUSH', older, unpack(kept[older]))
    call('EXPIRE', older, 3600)
  end
  return #batch == BATCH
end

bypass_maxmemory()
local is_behind = is_crowded and age_of(call('LINDEX', watched, 0)) > YOUNG
local since_check = math.abs(now - (read_string(keys.pending_checked_at) or 0))
local is_due = args.is_urgent or since_check >= CHECK_EVERY
if is_due then
  call('SET', keys.pending_checked_at, now, 'EX', 1)
  check(older)
end
if is_due or is_behind then check(watched) end
local has_more = check(keys.new_pending_statuses) or is_behind
call('EXPIRE', watched, 3600)
return {has_more = has_more, count = call('LLEN', watched) + call('LLEN', older)}
