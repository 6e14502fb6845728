-- Shows a running job's progress as the result in its status, now or once the status exists.
--
-- args:
--   session
--   number
--   status_key
--   value

if call('HEXISTS', keys.held(args.session), args.number) == 0 then return end
local old = read_string(args.status_key)
if old then
  write_status(args.status_key, old, State.RUNNING, args.value)
else
  call('HSET', keys.awaiting_status(args.session), args.number, pair(args.value, args.status_key))
end
