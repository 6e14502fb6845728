-- Tells a worker to stop a running job, which is then never retried.
--
-- args:
--   session
--   number

if call('HEXISTS', keys.held(args.session), args.number) == 0 then return end
bypass_maxmemory()
if call('HSETNX', keys.session(args.session), 'cancelled:' .. args.number, '') == 1 then
  call('RPUSH', keys.commands(args.session), 'cancel ' .. args.number)
end
