-- Carries out the first request, which is for a new job.
--
-- args:
--   request             its digest
--   job                 the arguments of `enqueue/enqueue_one.lua`, as JSON, without the payload
--   payload
-- reply:
--   was_first
--   problem             why it could not be done, in which case it is still there

if not is_first_request(args.request) then return {} end
bypass_maxmemory()
local new = cjson.decode(args.job)
local job = job_of(new.queue, args.payload)
-- PHP writes a unique job's status only once it has given up on the answer, and kept its own token.
new.payload, new.is_deferred = args.payload, read_string(job.status_key)
local ok, receipt = pcall(enqueue_or_schedule, new)
if not ok then return {was_first = true, problem = type(receipt) == 'table' and receipt.err or receipt} end
call('LPOP', keys.requests)
if new.digest ~= '' then answer(job.id, {token = new.is_deferred and job.id or receipt.id}) end
return {was_first = true}
