-- From now on no job with this id starts or is retried.
--
-- args:
--   id

begin_cancel(args.id)
