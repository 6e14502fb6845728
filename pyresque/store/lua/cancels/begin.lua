-- From now on no job with this id is claimed or retried. The marks expire by themselves, in case
-- the caller dies before it removes them.
--
-- args:
--   id

allow_when_full()
make_claims_ordinary()
call('SET', keys.cancelling(args.id), '', 'EX', 60)
call('SET', keys.any_cancel, '', 'EX', 60)
call('SADD', keys.open_cancels, args.id)
call('EXPIRE', keys.open_cancels, 60)
