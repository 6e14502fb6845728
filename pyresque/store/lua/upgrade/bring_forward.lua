-- One step of bringing forward what earlier releases stored.
--
-- args:
--   policies            the caller's retry policies, for a job whose own session is gone
-- reply:
--   has_more

bypass_maxmemory()

-- 0.1.0 left a quick claim behind when it recovered a session. A lease that has run out has it
-- recovered again.
local fields = call('HGETALL', keys.quick_sessions)
for i = 1, #fields, 2 do
  if call('ZADD', keys.leases, 'NX', 0, fields[i]) == 1 then
    call('HSET', keys.session(fields[i]), 'worker', fields[i + 1], 'policies', args.policies)
  end
end

-- 0.1.0 kept pending statuses in two lists of other names.
for _, name in ipairs({'old', 'new'}) do
  local pending = call('LRANGE', keys.old_pending_statuses(name), 0, Format.PENDING_BATCH - 1)
  if #pending > 0 then
    call('RPUSH', keys.new_pending_statuses, unpack(pending))
    call('LTRIM', keys.old_pending_statuses(name), #pending, -1)
    return true
  end
end
return false
