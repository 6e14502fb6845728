-- Ends a hold before its time.
--
-- args:
--   hold
-- reply:
--   was_holding

if not is_holding(args.hold) then return false end
bypass_maxmemory()
lift_hold(args.hold)
return true
