-- Stores what has been sent to a URL, unless another process has taken over.
--
-- args:
--   group
--   seat                the key of the sender's seat
--   holder
--   ledger

bypass_maxmemory()
if (call('GET', args.seat) or args.holder) == args.holder then
  call('SET', keys.alert_ledger(args.group), args.ledger, 'EX', 7 * DAY)
end
