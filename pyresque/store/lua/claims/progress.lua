-- Shows a running job's progress as the result in its status, now or once the status exists.
--
-- args:
--   session
--   number
--   status_key          '' for a quick claim
--   value

make_claim_ordinary(args.session)
local held = keys.held(args.session)
if call('HEXISTS', held, args.number) == 0 then return end
local key = args.status_key ~= '' and args.status_key
  or held_job(args.number, call('HGET', held, args.number)).status_key
local old = read_string(key)
if old then
  write_status(key, old, State.RUNNING, args.value)
elseif key ~= NO_KEY then
  call('HSET', keys.awaiting_status(args.session), args.number, pair(args.value, key))
end
