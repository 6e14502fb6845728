-- use: waiting
-- Move jobs out of `waiting`. ARGV, for each: its member, then a queue and '' to queue it now,
-- or a second and an item for php-resque-scheduler.
-- Replies, for each: 0 if it was gone, 1 if it is moved, 2 if that ended its tracking.
local results = {}
allow_when_full()
for at = 1, #ARGV, 3 do
  local member, place, item = unpack(ARGV, at, at + 2)
  local _, raw = open_member(member)
  local result = call('ZSCORE', own .. 'waiting', member) and 1 or 0
  if result == 1 and item == '' then
    push(place, raw)
    unmark_aside(raw)
  elseif result == 1 then
    call('ZADD', ns .. 'delayed_queue_schedule', place, place)
    call('RPUSH', ns .. 'delayed:' .. place, item)
    -- The scheduler makes up a new id, so this status would read "waiting" for ever.
    local _, status_key = job_keys(identify(raw))
    call('SREM', own .. 'aside', status_key)
    result = result + call('DEL', status_key)
  end
  call('ZREM', own .. 'waiting', member)
  results[#results + 1] = result
end
return results
