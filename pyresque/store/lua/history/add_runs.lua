-- Adds a runner's latest runs to the history.
--
-- args:
--   most:number
--   runs[]              oldest first

call('LPUSH', keys.history, unpack(args.runs))
call('LTRIM', keys.history, 0, args.most - 1)
call('EXPIRE', keys.history, 30 * DAY)
