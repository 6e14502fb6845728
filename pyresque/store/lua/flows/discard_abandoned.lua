-- Deletes some of what was staged by jobs that have ended in another way than by starting it.
--
-- `stages` has pair(session, number) for each pair(flow, stage). While a stage is being deleted, it
-- has pair('', the cursor of that scan), which is no claim either.
--
-- reply:
--   has_more

bypass_maxmemory()
local stages = call('HGETALL', keys.stages)
for i = 1, #stages, 2 do
  local session, number = unpair(stages[i + 1])
  if call('HEXISTS', keys.held(session), number) == 0 then
    local id, stage = unpair(stages[i])
    local key, cursor = keys.flow(id), '0'
    if call('HEXISTS', key, 'state') == 0 then
      call('UNLINK', key)
    else
      local page = call('HSCAN', key, session == '' and number or 0, 'MATCH', '*[a-z]' .. stage .. 'x*', 'COUNT', 1000)
      for at = 1, #page[2], 2 do call('HDEL', key, page[2][at]) end
      cursor = page[1]
    end
    if cursor == '0' then call('HDEL', keys.stages, stages[i]) else call('HSET', keys.stages, stages[i], pair('', cursor)) end
    return true
  end
end
return false
