-- Opens a worker's session, and registers the worker as php-resque does.
--
-- args:
--   session
--   worker
--   lease:number        in ms
--   started             a date
--   fields[name, value] more to store in the session

local session = keys.session(args.session)
delete(keys.expired(args.session)) -- This session holds no jobs, so it can simply start again.
call('ZADD', keys.leases, now + args.lease, args.session)
call('HSET', session, 'worker', args.worker, 'lease', args.lease, 'state', 'starting', 'since', digits(now))
for _, field in ipairs(args.fields) do call('HSET', session, field.name, field.value) end
call('HSET', keys.owners, args.worker, args.session)
try('SADD', keys.workers, args.worker)
call('SET', keys.worker_started(args.worker), args.started)
