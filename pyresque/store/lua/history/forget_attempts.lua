-- Drops the oldest attempts.
--
-- args:
--   before:number       only those that ended before this second
--   most:number
-- reply:
--   has_more

for _ = 1, args.most do
  local oldest = call('LINDEX', keys.attempt_log, 0)
  if not oldest or tonumber(string.match(oldest, '^%S+')) >= args.before then return false end
  drop_oldest_attempt()
end
return true
