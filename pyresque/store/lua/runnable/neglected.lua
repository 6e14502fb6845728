-- The work that is due, but that no process is up to do.
--
-- reply:
--   queues              that of each job which is due to be queued
--   has_upkeep          whether there is more, of which the queue is not known

local MOST = 500
local queues, has_upkeep = {}, false

local function is_any_up(key) return #call('ZRANGEBYSCORE', key, now, '+inf', 'LIMIT', 0, 1) > 0 end

-- Anything but a name stands for a queue that is not known.
local function note(queue)
  if type(queue) == 'string' then queues[#queues + 1] = queue else has_upkeep = true end
end

local function note_delayed_items()
  local bytes = MOST_STEP_BYTES
  for _, second in ipairs(call('ZRANGEBYSCORE', keys.delayed_seconds, '-inf', time[1], 'LIMIT', 0, MOST)) do
    local items, size = read_some('LRANGE', keys.delayed(second), 0, MOST - #queues, 1, bytes)
    for _, raw in ipairs(items) do
      local ok, item = pcall(cjson.decode, raw)
      note(ok and type(item) == 'table' and item.queue)
    end
    bytes = bytes - size
    if #queues >= MOST or bytes <= 0 then return note(nil) end
  end
end

local function note_scheduled_jobs()
  local due = call('ZCOUNT', keys.scheduled, '-inf', now)
  local members = due > 0 and read_some('ZRANGE', keys.scheduled, 0, math.min(due, MOST)) or {}
  for _, member in ipairs(members) do note(scheduled_job(member).queue) end
  if #members < due then note(nil) end
end

-- One job of each wait list that may be able to move up.
local function note_wait_lists()
  local limits = call('ZRANGEBYSCORE', keys.limits, '-inf', now, 'LIMIT', 0, MOST)
  for _, limit in ipairs(limits) do
    if call('EXISTS', keys.wait_list(limit)) == 1 then note(call('HGET', keys.limit(limit), 'queue')) end
  end
  if #limits == MOST then note(nil) end
end

if not is_any_up(keys.schedulers) then
  note_delayed_items()
  if not is_any_up(keys.leases) then
    note_scheduled_jobs()
    note_wait_lists()
    has_upkeep = has_upkeep
      or call('EXISTS', keys.requests, keys.requested_cancels, keys.launching, keys.queues_with_watched_members) > 0
  end
end
return {queues = queues, has_upkeep = has_upkeep}
