-- Closes the session of a runner that has ended.
--
-- args:
--   session
-- reply:
--   claims              the jobs that it still held

bypass_maxmemory()
if is_expired(args.session) or not call('ZSCORE', keys.leases, args.session) then return {} end
return close_session(args.session)
