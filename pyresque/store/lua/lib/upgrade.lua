-- What earlier releases stored in a form that this one no longer writes.

-- 0.2.0 kept a "quick claim" in a list of its own: the payload, the queue and the claim's number.
-- A runner of 0.2.0 expects this to happen to it at any time, with its `seq` set to that number.
local function upgrade_quick_claim(session)
  local quick, held = keys.quick_claim(session), keys.held(session)
  local raw, queue, number = unpack(call('LRANGE', quick, 0, -1))
  if not raw then return end
  bypass_maxmemory()
  call('HSET', held, number, pair(queue, raw))
  if call('HGET', held, 'seq') ~= CLOSED then call('HSET', held, 'seq', number) end
  delete(quick)
  call('HDEL', keys.quick_sessions, session)
end

-- For a script that is about to look for a job among the running ones.
local function upgrade_quick_claims()
  for _, session in ipairs(call('HKEYS', keys.quick_sessions)) do
    if call('ZSCORE', keys.leases, session) then upgrade_quick_claim(session) end
  end
end
