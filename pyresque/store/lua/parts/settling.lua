-- use: status waiting

local function count(stat, worker, by)
  try('INCRBY', ns .. 'stat:' .. stat, by)
  if worker ~= '' then try('INCRBY', ns .. 'stat:' .. stat .. ':' .. worker, by) end
end

local function let_go(token, number, pid_key)
  call('HDEL', own .. 'held:' .. token, number)
  call('HDEL', own .. 'fresh:' .. token, number)
  call('DEL', pid_key)
end

local OUTCOME_SIZE = 7

-- Carry out the outcome at ARGV[at]. Lua has no rollback, so the job is put in its next place
-- before it is let go, and one that is no longer held is skipped: a second try does no harm.
-- Returns what was written and where, for withdraw.lua.
local function settle(token, worker, at)
  local number, verdict, queue, data, delay, pid_key, status_key = unpack(ARGV, at, at + 6)
  if call('HEXISTS', own .. 'held:' .. token, number) == 0 then return end
  local state, place = WAITING, 'queue:' .. queue
  if verdict == 'done' then
    state = COMPLETE
  elseif verdict == 'failed' then
    state, place = FAILED, 'failed'
    call('RPUSH', ns .. place, data)
    count('failed', worker, '1')
  elseif delay == '0' and try('LLEN', ns .. place) then
    push(queue, data, verdict == 'returned' and 'LPUSH' or 'RPUSH')
  else -- also where its queue is of the wrong type, which must not hold up the other queues
    place, data = 'waiting', wait_until(now + delay, queue, data)
  end
  let_go(token, number, pid_key)
  update_status(status_key, state, verdict == 'done' and data or 'null')
  if verdict ~= 'returned' then count('processed', worker, '1') end
  return place, data
end
