-- Reads a page of scheduled jobs.
--
-- args:
--   first:number
-- reply:
--   members             each followed by its score

local count = #read_some('ZRANGE', keys.scheduled, args.first, 500)
return count > 0 and call('ZRANGE', keys.scheduled, args.first, args.first + count - 1, 'WITHSCORES') or {}
