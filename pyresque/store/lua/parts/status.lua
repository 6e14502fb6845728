local WAITING, RUNNING, FAILED, COMPLETE = '1', '2', '3', '4'
local LATE_WINDOW = 5000 -- ms for which a producer may still write a status after its push

-- The id, status prefix and queue time of a payload. Nothing if it is not a JSON object.
local function identify(raw)
  -- php-resque's own payloads end in one of three ways, which spares decoding them.
  local id, prefix, at = string.match(
    raw, ',"id":"([^"\\]*)","prefix":"([^"\\]*)","queue_time":([%d.]+)}$', -96)
  if id then return id, prefix, tonumber(at) end
  id, at = string.match(raw, ',"id":"([^"\\]*)","queue_time":([%d.]+)}$', -96)
  id = id or string.match(raw, ',"id":"([^"\\]*)"}$', -96)
  if id then return id, '', at and tonumber(at) end

  local ok, job = pcall(cjson.decode, raw)
  if not ok or type(job) ~= 'table' or not job.class then return end
  if type(job.id) == 'number' then -- cjson rounds large ones, so read it again as a string
    local quoted = string.gsub(raw, '("id"%s*:%s*)(%-?%d[%d.eE+-]*)', '%1"%2"')
    ok, quoted = pcall(cjson.decode, quoted)
    job.id = ok and quoted.id
  end
  prefix = type(job.prefix) == 'number' and tostring(job.prefix) or job.prefix
  return type(job.id) == 'string' and job.id or '', type(prefix) == 'string' and prefix or '',
    type(job.queue_time) == 'number' and job.queue_time or nil
end

-- The pid key and the status key. To PHP, "0" is as empty as "".
local function job_keys(id, prefix)
  if not id or id == '' or id == '0' then return nothing, nothing end
  local named = (prefix == '' or prefix == '0') and id or prefix .. '_' .. id
  return ns .. 'job:' .. id .. ':pid', ns .. 'job:' .. named .. ':status'
end

local function read_status(key) return call('MGET', key)[1] end -- never an error, unlike GET

local function state_of(status) return status and string.match(status, '"status"%s*:%s*(%d)') end

local function write_status(key, old, state, result)
  local started = old and (string.match(old, '"started"%s*:%s*(%d+)') or 'null') or time[1]
  local new = '{"status":' .. state .. ',"updated":' .. time[1] .. ',"started":' .. started
    .. ',"result":' .. result .. '}'
  if state == FAILED or state == COMPLETE then
    call('SET', key, new, 'EX', '86400')
  else
    call('SET', key, new)
  end
end

-- What sweep.lua will write if the status turns up.
local function late_note(key, state, result)
  return time[1] .. state .. pair(key, result)
end

-- A worker never creates a status.
local function update_status(key, state, result)
  local old = read_status(key)
  if old then
    write_status(key, old, state, result)
  elseif key ~= nothing and state ~= WAITING then
    call('RPUSH', own .. 'late:new', late_note(key, state, result))
    call('EXPIRE', own .. 'late:new', '3600')
  end
end
