-- A 0.1.0 worker that recovers a session knows nothing of its quick claim, and leaves that behind.
-- This gives each such session a lease that has run out, so that it can be recovered again.
--
-- args:
--   policies            the caller's retry policies, as the session's own are gone
-- reply:
--   sessions

local abandoned, fields = {}, call('HGETALL', keys.quick_sessions)
allow_when_full()
for i = 1, #fields, 2 do
  local session, worker = fields[i], fields[i + 1]
  if call('ZADD', keys.leases, 'NX', 0, session) == 1 then
    call('HSET', keys.session(session), 'worker', worker, 'policies', args.policies)
    abandoned[#abandoned + 1] = session
  end
end
return abandoned
