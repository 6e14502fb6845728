-- A scheduler's heartbeat.
--
-- args:
--   scheduler
--   entries_json        its recurring jobs, for the admin API
--   entries[name, schedule]  the schedule is '' for an entry that is disabled
-- reply:
--   done_until          for each entry, the second up to which it owes no run

local HEARTBEAT_LIFE, STATE_LIFE = 15, 400 * DAY
bypass_maxmemory()
announce(keys.schedulers, args.scheduler, HEARTBEAT_LIFE)
call('SET', keys.scheduler(args.scheduler), args.entries_json, 'EX', HEARTBEAT_LIFE)

-- The entries of the last schedulers to run are kept, so that they can be listed when none does.
local kept = call('HGETALL', keys.last_recurring)
for i = 1, #kept, 2 do
  if not call('ZSCORE', keys.schedulers, kept[i]) then call('HDEL', keys.last_recurring, kept[i]) end
end
if #args.entries > 0 then
  call('HSET', keys.last_recurring, args.scheduler, args.entries_json)
  call('EXPIRE', keys.last_recurring, STATE_LIFE)
end

local done_until = {}
for i, entry in ipairs(args.entries) do
  local key, seen_field, since_field = keys.cron(entry.name), 'seen:' .. entry.schedule, 'since:' .. entry.schedule
  -- A schedule owes no runs for the time when schedulers ran the entry on another one.
  local seen, seen_any = unpack(call('HMGET', key, seen_field, 'seen'))
  if not seen or seen_any - seen > HEARTBEAT_LIFE then call('HSET', key, since_field, time[1]) end
  call('HSET', key, seen_field, time[1], 'seen', time[1])
  call('EXPIRE', key, STATE_LIFE)

  done_until[i] = 0
  for _, field in ipairs({since_field, 'last', 'restored'}) do
    local second = tonumber(call('HGET', key, field) or 0)
    -- A time in the future was stored while Redis's clock was wrong, and would silence the entry.
    if second > time[1] + Format.BIGGEST_CLOCK_SLIP then
      second = tonumber(time[1])
      call('HSET', key, field, second)
    end
    done_until[i] = math.max(done_until[i], second)
  end
end
return done_until
