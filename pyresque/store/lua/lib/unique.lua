-- A unique job that finds a twin waiting takes that job's id and its place. So the work is done once,
-- from the start, with the newest arguments, as soon as either was due, and at the front if either asked.

local function remember_unique(digest, job, index, due)
  call('SET', keys.unique(digest), pair(job.id, job.status_key), 'EX', day_after(due))
  keep_position(job, index, day_after(due))
end

-- To renew it would start its wait again, so that a steady stream of twins would never run.
local function is_in_debounce_window(job)
  return job.debounced and not string.find(job.raw, '"first_queued":[%d.]+,"debounced":"%x+"}}$', -100)
end

local function waiting_twin(queue, digest)
  local id, status_key = unpair(read_string(keys.unique(digest)) or '0:')
  local twin = id ~= '' and find_waiting(queue, id, status_key)
  if not twin or is_being_cancelled(twin) or is_in_debounce_window(twin) then return nil end
  return not (twin.debounced and has_most_followers(twin)) and twin
end

-- The payload of `job`, as `wire/outgoing.py` wrote it, under the id of `twin`.
local function renewed_payload(job, twin, queue_time, asked_at, token)
  local head, prefix = string.match(job.raw, '^(.*),"id":"%x+"(,"prefix":.*),"queue_time":[%d.]+}$')
  local before_state, state = string.match(head, '^(.*),"pyresque":(%b{})$')
  local gains_front = is_for_front(twin.raw) and not is_for_front(job.raw)
  return (before_state or head) .. ',"id":"' .. twin.id .. '"' .. prefix
    .. string.format(',"queue_time":%.6f,"pyresque":', queue_time)
    .. (state and string.sub(state, 1, -2) .. ',' or '{') .. (gains_front and '"front":true,' or '')
    .. string.format('"first_queued":%.6f', asked_at) .. (token and ',"debounced":"' .. token .. '"' or '') .. '}}'
end

-- `job` is the payload of `new`, which is due at `due`. Returns the job that now waits.
local function renew(twin, new, job, due)
  local sooner = math.min(due, math.max(twin.due or now, now))
  local asked_at = job.queue_time - (due - sooner) / 1000
  -- A list stays in the order of `queue_time`, which also gives the age of its queue.
  local queue_time = twin.list and twin.queue_time or asked_at
  local token = twin.debounced or new.is_deferred and job.id
  local renewed = job_of(twin.queue, renewed_payload(job, twin, queue_time, asked_at, token))

  if twin.list then
    call('LSET', twin.list, twin.index, string.sub(twin.entry, 1, -#twin.raw - 1) .. renewed.raw)
    for _, limit in ipairs(call('HMGET', keys.place(twin.status_key), 'limit', 'lock')) do
      if limit then move_reservation(twin, renewed, limit) end
    end
  end
  if twin.list == keys.queue(twin.queue) and due == now and is_for_front(job.raw) then
    move(twin.queue, 'LPUSH', renewed.raw)
    take_from_list(twin.list, twin.index + 1, twin.index + 1, function() return true end)
    twin.index = 0
  end
  remember_unique(new.digest, renewed, twin.index or 0, sooner)
  if twin.member and sooner == now then
    release(renewed, twin.member)
  elseif twin.member then
    schedule(renewed, sooner)
    call('ZREM', keys.scheduled, twin.member)
  end
  if new.is_deferred then
    create_status(job.status_key)
    follow(renewed, job)
  end
  return renewed
end
