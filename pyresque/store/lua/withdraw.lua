-- use: settling
-- A worker that was given up finished these jobs after all. ARGV: token, then outcomes.
local token = ARGV[1]
local gone = own .. 'gone:' .. token
allow_when_full()
for at = 2, #ARGV, OUTCOME_SIZE do
  local number, _, queue, result, _, _, status_key = unpack(ARGV, at, at + 6)
  local recorded = not settle(token, '', at) and call('HGET', gone, number)
  if recorded then
    local place, data = unpair(recorded)
    local removed = 0
    if place == 'waiting' then
      removed = call('ZREM', own .. place, data)
      place, data = 'queue:' .. queue, select(2, open_member(data))
    end
    -- If it is in neither place, its retry has begun or an operator has dealt with it.
    if removed == 1 or call('LREM', ns .. place, -1, data) == 1 then
      if place == 'failed' then count('failed', '', '-1') end
      call('SREM', own .. 'aside', status_key)
      update_status(status_key, COMPLETE, result)
    end
    call('HDEL', gone, number)
  end
end
