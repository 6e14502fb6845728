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
-- Past this many, which takes over 1,000 jobs a second, they are kept for a shorter time.
local MOST_KEPT, SHORTEST_WINDOW = 100000, 5

local watched = keys.pending_statuses
local is_crowded = call('LLEN', watched) > MOST_KEPT

local window, is_second_over = is_crowded and SHORTEST_WINDOW or Format.LATE_WINDOW, {}
local function is_over(pending)
  local second = string.sub(pending, 1, 10)
  if is_second_over[second] == nil then is_second_over[second] = math.abs(time[1] - second) > window end
  return is_second_over[second]
end

local function apply(pending, old)
  local key, result = unpair(string.sub(pending, 12))
  result = result ~= '' and result or read_string(keys.pending_result(key))
  if result then write_status(key, old, string.sub(pending, 11, 11), result) end
  delete(keys.pending_result(key))
end

-- Checks the head of a list, and moves what is still pending to the end of the rotation.
local function check(list)
  local batch, status_keys, kept = call('LRANGE', list, 0, BATCH - 1), {}, {}
  if #batch == 0 then return false end
  for i = 1, #batch do
    local length, start = string.match(batch[i], '^(%d+):()', 12)
    status_keys[i] = string.sub(batch[i], start, start + length - 1)
  end
  for i, status in ipairs(call('MGET', unpack(status_keys))) do
    if status and state_of(status) == State.WAITING then
      apply(batch[i], status)
    elseif not status and not is_over(batch[i]) then
      kept[#kept + 1] = batch[i]
    end
  end
  call('LTRIM', list, #batch, -1)
  if #kept > 0 then call('RPUSH', watched, unpack(kept)) end
  return #batch == BATCH
end

allow_when_full()
local is_behind = is_crowded and is_over(call('LINDEX', watched, 0))
local since_check = math.abs(now - (read_string(keys.pending_checked_at) or 0))
if args.is_urgent or is_behind or since_check >= CHECK_EVERY then
  call('SET', keys.pending_checked_at, now, 'EX', 1)
  check(watched)
end
local has_more = is_behind
for _, list in ipairs({keys.new_pending_statuses, keys.stored_pending_statuses('old'), keys.stored_pending_statuses('new')}) do
  has_more = check(list) or has_more
end
call('EXPIRE', watched, 3600)
return {has_more = has_more, count = call('LLEN', watched)}
