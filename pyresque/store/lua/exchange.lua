-- use: status settling held
-- The hot path: "these jobs are finished; give me up to `want` more".
-- The reply is a code, a warning, and five values for each claim, numbered from `seq`.
local DRAINED, MORE, QUEUES_CHANGED, FENCED, FORGOTTEN = 0, 1, 2, 3, 4
local BACKLOG, LARGE = 1000, 4000

local token, worker, seq, want, pid, run_at, showing, known_queues, queues, done, watched =
  unpack(ARGV, 1, 11)
want, done, watched = tonumber(want), tonumber(done), tonumber(watched)
local queues_at = 12
local numbers_at = queues_at + queues
local pid_keys_at = numbers_at + done
local status_keys_at = pid_keys_at + done
local results_at = status_keys_at + watched
local outcomes_at = results_at + watched
local held, first = own .. 'held:' .. token, tonumber(seq)
local reply = {MORE, false}

local last = tonumber(call('HGET', held, 'seq') or -1)
if last < 0 then
  return {call('EXISTS', own .. 'gone:' .. token) == 1 and FENCED or FORGOTTEN, false}
elseif first < last then
  return {FENCED, false}
elseif first == last then -- the reply was lost: give it again
  for number = first, math.huge do
    local entry = call('HGET', held, digits(number))
    if not entry then return reply end
    describe(entry, reply)
  end
end

-- Report. The DEL comes first, so that a full Redis lets the rest through.
call('DEL', nothing, unpack(ARGV, pid_keys_at, status_keys_at - 1))
for at = outcomes_at, #ARGV, OUTCOME_SIZE do settle(token, worker, at) end
if watched > 0 then
  local notes = {}
  for i, old in ipairs(call('MGET', unpack(ARGV, status_keys_at, results_at - 1))) do
    local key, result = ARGV[status_keys_at + i - 1], ARGV[results_at + i - 1]
    if old then
      write_status(key, old, COMPLETE, result)
    elseif key ~= nothing then
      notes[#notes + 1] = late_note(key, COMPLETE, result)
    end
  end
  if #notes > 0 and call('RPUSH', own .. 'late:new', unpack(notes)) == #notes then
    call('EXPIRE', own .. 'late:new', '3600')
  end
  call('HDEL', own .. 'fresh:' .. token, unpack(ARGV, numbers_at, pid_keys_at - 1))
end
if done > 0 then
  local finished = call('HDEL', held, unpack(ARGV, numbers_at, pid_keys_at - 1))
  if finished > 0 then count('processed', worker, digits(finished)) end
end

-- Choose. No job leaves its queue until all are held.
local claimed, holds, trims, sets, status_keys = 0, {'seq', seq}, {}, {}, {}
local shown
if known_queues ~= '' and (try('SCARD', ns .. 'queues') or 0) ~= tonumber(known_queues) then
  reply[1], want = QUEUES_CHANGED, 0
elseif want > 0 then
  reply[1] = DRAINED
end
for q = queues_at, want > 0 and numbers_at - 1 or 0 do
  local queue = ARGV[q]
  local key = ns .. 'queue:' .. queue
  local length = try('LLEN', key) or 0
  local take = math.min(length, want - claimed)
  local allowed = (screen and take > 0) and screen(token, queue, take) or take
  if allowed > 0 then
    local label = pair(queue, '')
    for _, raw in ipairs(call('LRANGE', key, '0', digits(allowed - 1))) do
      local id, prefix, queued_at = identify(raw)
      local pid_key, status_key = job_keys(id, prefix)
      -- A producer's clock may be wrong, so only a backlog vouches for a job's age.
      local is_fresh = length <= BACKLOG
        or (queued_at and math.abs(now - queued_at * 1000) < LATE_WINDOW)
      local at = 2 + 5 * claimed
      reply[at + 1], reply[at + 2], reply[at + 3], reply[at + 4] = queue, raw, pid_key, status_key
      reply[at + 5] = (is_fresh and status_key ~= nothing) and UNKNOWN or UNTRACKED
      holds[2 * claimed + 3] = claimed == 0 and seq or digits(first + claimed)
      holds[2 * claimed + 4] = label .. raw
      claimed = claimed + 1
      status_keys[claimed] = status_key
      if pid_key ~= nothing then sets[#sets + 1], sets[#sets + 2] = pid_key, pid end
      if showing == '' and id then showing, shown = working(queue, run_at), raw end
    end
    trims[key] = digits(allowed)
  end
  if claimed == want or allowed < take then
    reply[1] = MORE
    break
  end
end

-- Claim.
call('HSET', held, unpack(holds))
for key, taken in pairs(trims) do call('LTRIM', key, taken, '-1') end
if showing == '' then
  call('DEL', ns .. 'worker:' .. worker)
elseif shown and #shown > LARGE then -- Lua hashes each byte of a string that it joins
  call('SET', ns .. 'worker:' .. worker, showing)
  call('APPEND', ns .. 'worker:' .. worker, shown)
  call('APPEND', ns .. 'worker:' .. worker, '}')
elseif showing ~= '=' then
  sets[#sets + 1] = ns .. 'worker:' .. worker
  sets[#sets + 1] = shown and showing .. shown .. '}' or showing
end
if claimed > 0 then
  local fresh = {}
  for i, old in ipairs(call('MGET', unpack(status_keys))) do
    if old then
      write_status(status_keys[i], old, RUNNING, 'null')
      reply[2 + 5 * i] = TRACKED
    elseif reply[2 + 5 * i] == UNKNOWN then
      fresh[#fresh + 1], fresh[#fresh + 2] = holds[2 * i + 1], pair('null', status_keys[i])
    end
  end
  if #fresh > 0 then call('HSET', own .. 'fresh:' .. token, unpack(fresh)) end
end
if #sets > 0 then call('MSET', unpack(sets)) end
reply[2] = warning
return reply
