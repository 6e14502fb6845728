-- use: status
-- `held:TOKEN` has the field `seq`, and for each claim a number whose value is pair(queue, raw).

local GIVEN_UP = '1e18' -- a `seq` that every exchange is older than
local UNTRACKED, TRACKED, UNKNOWN = 0, 1, 2 -- Python's Tracking

-- Add to `reply` what Python's Claim needs, after its number.
local function describe(entry, reply)
  local queue, raw = unpair(entry)
  local pid_key, status_key = job_keys(identify(raw))
  local tracking = status_key == nothing and UNTRACKED
    or read_status(status_key) and TRACKED or UNKNOWN
  for _, value in ipairs({queue, raw, pid_key, status_key, tracking}) do
    reply[#reply + 1] = value
  end
end

local function all_held(token)
  local fields, claims = call('HGETALL', own .. 'held:' .. token), {}
  for i = 1, #fields, 2 do
    if fields[i] ~= 'seq' then
      claims[#claims + 1] = {tonumber(fields[i])}
      describe(fields[i + 1], claims[#claims])
    end
  end
  return claims
end

-- How `worker:WID` starts. The payload and a brace follow.
local function working(queue, run_at)
  return '{"queue":' .. cjson.encode(queue) .. ',"run_at":"' .. run_at .. '","payload":'
end
