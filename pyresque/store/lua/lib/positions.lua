-- Where a unique or recurring job is waiting. Only such a job has these keys:
--   position  its last known index in a list, and its `queue_time`
--   place     its `member` while it is scheduled; the `limit` that last blocked it, and its `lock`
--
-- PHP leaves the status of a job that it dequeues at "waiting", so only finding the job proves that
-- it is there. The search is bounded, and a job that it does not find counts as gone: a second run
-- is harmless, but a swallowed one is not.

local jobs_left_to_search = 10000
local bytes_left_to_search = 8000000

local function day_after(due) return DAY + math.ceil(math.max(due - now, 0) / 1000) end

local function keep_position(job, index, seconds)
  local position = digits(index) .. ' ' .. string.format('%.6f', job.queue_time or 0)
  call('SET', keys.position(job.status_key), position, 'EX', seconds)
  call('EXPIRE', keys.place(job.status_key), seconds)
end

-- After each move of a job. `...` are fields of its place.
local function update_position(job, index, due, ...)
  if call('EXISTS', keys.position(job.status_key)) == 0 then return end
  call('HDEL', keys.place(job.status_key), 'member')
  if ... then call('HSET', keys.place(job.status_key), ...) end
  keep_position(job, index, day_after(due or now))
end

-- Searches `most` jobs of a list from `start` on, in `direction` 1 or -1. A `list` has a `key`, and
-- `job_in` to read an entry.
local function search(list, id, start, direction, most)
  local step = 1 -- It grows slowly, as the payloads may be huge.
  while most > 0 and start >= 0 and jobs_left_to_search > 0 and bytes_left_to_search > 0 do
    local finish_at = math.max(start + direction * (step - 1), 0)
    local first = math.min(start, finish_at)
    local entries = call(list.command or 'LRANGE', list.key, first, math.max(start, finish_at))
    for i, entry in ipairs(entries) do
      local job = string.find(entry, id, 1, true) and list.job_in(entry)
      if job and job.id == id then
        job.list, job.index, job.entry = list.key, first + i - 1, entry
        return job
      end
      bytes_left_to_search = bytes_left_to_search - #entry
    end
    if #entries < step then return end
    start, most, jobs_left_to_search = start + direction * step, most - step, jobs_left_to_search - step
    step = math.min(step * 2, 128)
  end
end

-- Lists are roughly in the order of `queue_time`, which tells where to search a long one.
local function index_by_time(list, length, queue_time)
  local low, high = 0, length - 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    local its_time = list.job_in(call('LINDEX', list.key, middle)).queue_time
    if (its_time or 0) < queue_time then low = middle + 1 else high = middle end
  end
  return low
end

local function find_in_list(list, id, status_key)
  local length = try('LLEN', list.key) or 0
  if length == 0 then return end
  local index, queue_time = string.match(read_string(keys.position(status_key)) or '', '(%S+) (%S+)')
  -- Jobs move toward the head, except when others are put back ahead of them.
  local latest = math.min(tonumber(index or length), length - 1)
  local job = search(list, id, latest, -1, 15) or search(list, id, latest + 1, 1, 127)
  if not job and queue_time then
    local likely = index_by_time(list, length, tonumber(queue_time))
    job = search(list, id, likely, 1, 1000) or search(list, id, likely - 1, -1, 1000)
  end
  return job or search(list, id, 0, 1, 500) or search(list, id, math.min(latest + 500, length - 1), -1, length)
end

local function find_in_queue(queue, id, status_key)
  return find_in_list({key = keys.queue(queue), job_in = function(raw) return job_of(queue, raw) end}, id, status_key)
end

local function find_outside_queue(id, status_key)
  local member, limit = unpack(call('HMGET', keys.place(status_key), 'member', 'limit'))
  if limit and not member then return find_in_list({key = keys.wait_list(limit), job_in = blocked_job}, id, status_key) end
  if not member then -- 0.2.0 noted no place.
    local job = search({key = keys.scheduled, command = 'ZRANGE', job_in = scheduled_job}, id, 0, 1, math.huge)
    member = job and job.entry
  end
  local due = member and call('ZSCORE', keys.scheduled, member)
  if not due then return end
  local job = scheduled_job(member)
  job.member, job.due = member, tonumber(due)
  return job
end

local function is_outside_queue(status_key) return call('SISMEMBER', keys.statuses_outside_queue, status_key) == 1 end

-- A tracked job that is scheduled, with its `member` and `due`; or blocked or queued, with the key of
-- its `list`, its `index` and its `entry`.
local function find_waiting(queue, id, status_key)
  if state_of(read_string(status_key)) ~= State.WAITING then return end
  if is_outside_queue(status_key) then return find_outside_queue(id, status_key) end
  local job = find_in_queue(queue, id, status_key)
  for _, route in ipairs(job and {} or call('SMEMBERS', keys.routes)) do -- It may have been handed over.
    local source, target = unpair(route)
    job = job or source == queue and find_in_queue(target, id, status_key)
  end
  return job
end

local function is_waiting(queue, id, status_key)
  if is_outside_queue(status_key) then return state_of(read_string(status_key)) == State.WAITING end
  return find_waiting(queue, id, status_key) and true or false
end
