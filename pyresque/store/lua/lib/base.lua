-- What any script may use. `store/redis/scripts.py` explains how a script is put together.

-- The namespace is the one key that a script declares, which is enough to route it in a cluster.
local namespace = KEYS[1]
local NO_KEY = keys.none
local call = redis.call
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local DAY = 86400

-- The last error that `try` passed over, for the caller to log.
local warning = false

-- For a command whose failure, as on a key of the wrong type, must not stop the rest.
local function try(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  warning = key .. ': ' .. reply.err
end

-- A Redis at `maxmemory` refuses a script only at its first write, and never refuses a DEL. So a
-- script that must work on a full Redis deletes something, or nothing, before any other write.
local function bypass_maxmemory() call('DEL', NO_KEY) end

local function delete(...) return call('DEL', ...) end

-- Lua and Redis turn a number into text by way of a float, which is several times slower.
local function digits(n) return n == 0 and '0' or n == 1 and '1' or string.format('%d', n) end

-- Joins two strings of any bytes so that `unpair` can part them again.
local function pair(first, second) return digits(#first) .. ':' .. first .. second end

local function unpair(both)
  local length, start = string.match(both, '^(%d+):()')
  return string.sub(both, start, start + length - 1), string.sub(both, start + length)
end

local function set_of(values)
  local set = {}
  for _, value in ipairs(values) do set[value] = true end
  return set
end

-- Offers each entry from `first` to `last` of a list to `take`, the last one first, and removes
-- those for which it returns true. Returns how many that was.
local function take_from_list(key, first, last, take)
  local MARK = 'pyresque: removed'
  local entries, taken = call('LRANGE', key, first, last), 0
  for i = #entries, 1, -1 do
    if take(entries[i]) then
      call('LSET', key, first + i - 1, MARK)
      taken = taken + 1
    end
  end
  if taken > 0 then -- LREM walks the list, so start from the nearer end.
    call('LREM', key, first < call('LLEN', key) / 2 and taken or -taken, MARK)
  end
  return taken
end

-- Lists `name` in a sorted set for the next `seconds`, and drops those whose time is up.
local function announce(key, name, seconds)
  call('ZREMRANGEBYSCORE', key, '-inf', now)
  call('ZADD', key, now + seconds * 1000, name)
  call('EXPIRE', key, seconds)
end
