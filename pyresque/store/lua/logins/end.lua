-- A script, so that logging out also works on a full Redis.
--
-- args:
--   login
--   seconds

bypass_maxmemory()
call('SET', keys.logged_out(args.login), 1, 'EX', args.seconds)
