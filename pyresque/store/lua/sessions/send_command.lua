-- Leaves a command for a worker, which reads it at its next heartbeat.
--
-- args:
--   session
--   command
-- reply:
--   lease               when its present lease ends; nothing if there is no such session

local lease = call('ZSCORE', keys.leases, args.session)
if not lease then return false end
bypass_maxmemory()
call('RPUSH', keys.commands(args.session), args.command)
return lease
