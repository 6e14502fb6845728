-- Replaces the payload of a running job, so that however it ends, its next attempt has this one.
--
-- args:
--   session
--   number
--   queue
--   payload

bypass_maxmemory()
if call('HEXISTS', keys.held(args.session), args.number) == 1 then
  call('HSET', keys.held(args.session), args.number, pair(args.queue, args.payload))
end
