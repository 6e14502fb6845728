-- Every script starts with this. The one declared key is the namespace, which routes a cluster.
local ns = KEYS[1]
local own = ns .. 'pyresque:1:'
local nothing = own .. 'nothing'
local call = redis.call
local warning = false

-- For a command whose failure, as on a key of the wrong type, must not stop the rest.
local function try(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  warning = key .. ': ' .. reply.err
end

-- A full Redis refuses a script only at its first write, and never refuses a DEL.
local function allow_when_full() call('DEL', nothing) end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Lua and Redis spell a number by way of a float, which is several times slower.
local function digits(n) return n == 0 and '0' or n == 1 and '1' or string.format('%d', n) end

-- Two strings of any bytes as one.
local function pair(first, second) return digits(#first) .. ':' .. first .. second end

local function unpair(both)
  local length, start = string.match(both, '^(%d+):()')
  return string.sub(both, start, start + length - 1), string.sub(both, start + length)
end
