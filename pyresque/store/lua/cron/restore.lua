-- Ends the removal of a recurring job. It owes no run for the ticks that have passed meanwhile.
--
-- args:
--   name
-- reply:
--   was_removed

if call('HDEL', keys.cron(args.name), 'removed') == 0 then return false end
call('HSET', keys.cron(args.name), 'restored', time[1])
return true
