-- A script, so that logging out also works on a full Redis.
--
-- args:
--   key
--   seconds

allow_when_full()
call('SET', args.key, 1, 'EX', args.seconds)
