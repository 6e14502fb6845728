-- Notes in a worker's session why its runner could not start. `renew.lua` forgets it once one has.
--
-- args:
--   session
--   error

local session = keys.session(args.session)
bypass_maxmemory()
if call('EXISTS', session) == 1 then call('HSET', session, 'error', args.error) end
