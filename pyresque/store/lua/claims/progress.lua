-- Shows a running job's progress as the result in its status, now or once the status exists.
--
-- args:
--   session
--   number
--   status_key
--   value

local held = keys.held(args.session)
if call('HEXISTS', held, args.number) == 0 then return end
local old = read_string(args.status_key)
if not old then
  call('HSET', keys.awaiting_status(args.session), args.number, pair(args.value, args.status_key))
elseif state_of(old) == State.RUNNING or is_status_of(held_job(args.number, call('HGET', held, args.number)), old) then
  write_status(args.status_key, old, State.RUNNING, args.value)
end
