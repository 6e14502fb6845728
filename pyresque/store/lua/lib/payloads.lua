-- Reading a payload. No script ever encodes one: cjson would damage large integers and `[]`.

-- The id, status prefix, queue time and debounce token of a payload. Nothing if it is no job.
local function identify(raw)
  -- php-resque's own payloads end in one of three ways, which spares us decoding them.
  local id, prefix, at = string.match(
    raw, ',"id":"([^"\\]*)","prefix":"([^"\\]*)","queue_time":([%d.]+)}$', -96)
  if id then return id, prefix, tonumber(at) end
  id, at = string.match(raw, ',"id":"([^"\\]*)","queue_time":([%d.]+)}$', -96)
  id = id or string.match(raw, ',"id":"([^"\\]*)"}$', -96)
  if id then return id, '', at and tonumber(at) end

  local ok, job = pcall(cjson.decode, raw)
  if not ok or type(job) ~= 'table' or not job.class then return end
  if type(job.id) == 'number' then -- cjson rounds a large one, so read it again as a string.
    local quoted = string.gsub(raw, '("id"%s*:%s*)(%-?%d[%d.eE+-]*)', '%1"%2"')
    ok, quoted = pcall(cjson.decode, quoted)
    job.id = ok and quoted.id
  end
  prefix = type(job.prefix) == 'number' and tostring(job.prefix) or job.prefix
  return type(job.id) == 'string' and job.id or '', type(prefix) == 'string' and prefix or '',
    type(job.queue_time) == 'number' and job.queue_time or nil,
    type(job.pyresque) == 'table' and type(job.pyresque.debounced) == 'string' and job.pyresque.debounced
end

-- A job's pid key and its status key.
local function keys_of(id, prefix)
  if not id or id == '' or id == '0' then return NO_KEY, NO_KEY end -- To PHP, "0" is as empty as "".
  local prefixed_id = (prefix == '' or prefix == '0') and id or prefix .. '_' .. id
  return keys.pid(id), keys.status(prefixed_id)
end

-- The table that stands for a job in every transition. It has no `id` if the payload is no job.
local function job_of(queue, raw)
  local id, prefix, queue_time, debounced = identify(raw)
  local pid_key, status_key = keys_of(id, prefix)
  return {
    queue = queue, raw = raw, id = id, queue_time = queue_time,
    pid_key = pid_key, status_key = status_key, debounced = debounced,
  }
end

-- When a job's work was asked for, by the producer's clock. For a delayed job or a retry, that is
-- before its `queue_time`. The rare payload that has none gives nothing.
local function time_asked(job)
  local raw = job.raw or ''
  if not (string.find(raw, '"asked_at"', 1, true) or string.find(raw, '"first_queued"', 1, true)) then
    return job.queue_time
  end
  local ok, fields = pcall(cjson.decode, raw)
  if not ok or type(fields) ~= 'table' then return job.queue_time end
  return tonumber(fields.asked_at) or type(fields.pyresque) == 'table' and tonumber(fields.pyresque.first_queued)
    or job.queue_time
end

-- Whether a job was enqueued with `front`, and has not run since.
local function is_for_front(raw)
  if not string.find(raw, '"front":true', 1, true) then return false end
  local ok, fields = pcall(cjson.decode, raw)
  local state = ok and type(fields) == 'table' and fields.pyresque
  return type(state) == 'table' and state.front == true and not (state.retries or state.deferrals)
end

-- The three places outside a queue each store a job in a form of their own.
local function held_job(number, entry)
  local job = job_of(unpair(entry))
  job.number = number
  return job
end

local function scheduled_job(member)
  return job_of(unpair(string.sub(member, Format.SERIAL_LENGTH + 1)))
end

-- A job that a rate limit blocks may have a reservation at a lock, which `job.lock` names.
local function blocked_job(entry)
  local lock, rest = unpair(entry)
  local job = job_of(unpair(rest))
  job.lock = lock
  return job
end
