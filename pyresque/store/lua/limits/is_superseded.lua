-- Whether a newer job with the same key has come to its start. If not, this one is now the newest.
--
-- args:
--   digest
--   asked_at:number     when its work was asked for, by the producer's clock
-- reply:
--   is_superseded

local key = keys.newest_started(args.digest)
bypass_maxmemory()
if args.asked_at < tonumber(read_string(key) or 0) then return true end
-- A producer whose clock runs ahead must not shut out all others until that time comes.
call('SET', key, string.format('%.17g', math.min(args.asked_at, time[1] + time[2] / 1e6)), 'EX', 7 * DAY)
return false
