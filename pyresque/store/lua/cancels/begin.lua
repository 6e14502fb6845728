-- From now on no job with this id starts or is retried. The marks expire by themselves, in case
-- the caller dies before it removes them.
--
-- args:
--   id

bypass_maxmemory()
upgrade_quick_claims()
call('SET', keys.cancelling(args.id), '', 'EX', 60)
call('SET', keys.any_cancel, '', 'EX', 60)
call('SADD', keys.open_cancels, args.id)
call('EXPIRE', keys.open_cancels, 60)
