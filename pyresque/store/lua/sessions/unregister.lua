-- Deletes a session that holds no jobs. A worker's takes php-resque's registration with it.
--
-- args:
--   session
--   worker

local session = args.session
if call('HLEN', keys.held(session)) > 1 then return end
local is_runner = call('HEXISTS', keys.session(session), 'parent') == 1
delete(keys.held(session), keys.held_locks(session), keys.awaiting_status(session),
  keys.session(session), keys.commands(session))
call('ZREM', keys.leases, session)
if not is_runner and (call('HGET', keys.owners, args.worker) or session) == session then
  call('HDEL', keys.owners, args.worker)
  unregister_worker(args.worker)
end
