-- A scheduler's heartbeat. ARGV: its id, its entries as JSON, then a name and a rhythm for each
-- (none if it is disabled). Replies, for each, with the second up to which it is dealt with.
local LIFE, KEPT = 15, 400 * 86400
allow_when_full()
call('ZREMRANGEBYSCORE', own .. 'schedulers', '-inf', now)
call('ZADD', own .. 'schedulers', now + LIFE * 1000, ARGV[1])
call('EXPIRE', own .. 'schedulers', LIFE)
call('SET', own .. 'scheduler:' .. ARGV[1], ARGV[2], 'EX', LIFE)

local settled = {}
for at = 3, #ARGV, 2 do
  local key, rhythm = own .. 'cron:' .. ARGV[at], 'seen:' .. ARGV[at + 1]
  -- A rhythm owes no runs for the time when schedulers ran the entry without it.
  local seen, latest = unpack(call('HMGET', key, rhythm, 'seen'))
  if not seen or latest - seen > LIFE then call('HSET', key, 'since:' .. ARGV[at + 1], time[1]) end
  call('HSET', key, rhythm, time[1], 'seen', time[1])
  call('EXPIRE', key, KEPT)
  local since, last = unpack(call('HMGET', key, 'since:' .. ARGV[at + 1], 'last'))
  settled[#settled + 1] = math.max(tonumber(since), tonumber(last or 0))
end
return settled
