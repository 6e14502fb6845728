-- Turns the first request into a failed job.
--
-- args:
--   request             its digest
--   id                  '' if it has none
--   prefix
--   record              for the failed list
--   reason
-- reply:
--   was_first

if not is_first_request(args.request) then return false end
local pid_key, status_key = keys_of(args.id, args.prefix)
local job = {id = args.id, queue = '', raw = '', pid_key = pid_key, status_key = status_key}
job.record, job.reason = args.record, args.reason
finish({job}, Verdict.FAILED)
call('LPOP', keys.requests)
if args.id ~= '' then answer(args.id, {error = args.reason}) end
return true
