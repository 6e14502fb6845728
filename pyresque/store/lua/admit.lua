-- use: settling gates
-- Let a held job start (1), or move it to the line of the gate that blocks it (0).
-- -1 says that Redis has forgotten the worker.
-- ARGV: token, number, a serial number, then a name, a count and a period for its lock and rate.
local token, number, serial = unpack(ARGV, 1, 3)
local user, held = pair(token, number), own .. 'held:' .. token
allow_when_full()
local job = call('HGET', held, number)
if not job then return call('EXISTS', held, own .. 'gone:' .. token) == 0 and -1 or 0 end
-- A copy that the network held up would put a job in line that has started since.
if tonumber(serial) <= tonumber(call('HGET', own .. 'life:' .. token, 'asked') or 0) then return -1 end
call('HSET', own .. 'life:' .. token, 'asked', serial)
if call('ZSCORE', own .. 'users:' .. ARGV[4], user) then return 1 end -- the reply was lost
local queue, raw = unpair(job)
local digest, lock = redis.sha1hex(raw), ''

for at = 4, #ARGV, 3 do
  local gate = ARGV[at]
  call('HSET', own .. 'gate:' .. gate, 'count', ARGV[at + 1], 'period', ARGV[at + 2])
  local pass = call('HGET', own .. 'passes:' .. gate, digest)
  if (not pass or unpair(pass) == IN_LINE) -- that one is an identical payload's
    and (call('EXISTS', own .. 'line:' .. gate) == 1 or room(gate) <= 0) then
    local length = call('RPUSH', own .. 'line:' .. gate, pair(lock, job))
    local pid_key, status_key = job_keys(identify(raw))
    let_go(token, number, pid_key)
    update_status(status_key, WAITING, 'null')
    mark_aside(raw)
    count_blocked(queue, 1)
    if lock ~= '' then -- it keeps its turn at the lock, so that later jobs stay behind it
      call('HSET', own .. 'passes:' .. lock, digest, pair(IN_LINE, queue))
      advance(lock)
    end
    if length == 1 then advance(gate) end
    return 0
  end
  lock = gate
end
for at = 4, #ARGV, 3 do
  call('HDEL', own .. 'passes:' .. ARGV[at], digest)
  call('ZADD', own .. 'users:' .. ARGV[at], now, user)
  advance(ARGV[at])
end
return 1
