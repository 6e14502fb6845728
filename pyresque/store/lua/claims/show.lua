-- Writes what a runner of short jobs leaves out, for those of its jobs that have lasted.
--
-- args:
--   session
--   worker
--   pid
--   run_at
--   first:number        the claims from this number on have not been shown
--   last:number         and those up to this one have lasted
--   shows_work:flag     also write `worker:WID`

local held, quick = keys.held(args.session), keys.quick_claim(args.session)
local function show_work(queue, raw)
  if args.shows_work and identify(raw) then
    call('SET', keys.working(args.worker), working_record_start(queue, args.run_at) .. raw .. '}')
  end
end

allow_when_full()
local number = tonumber(call('LINDEX', quick, '-1'))
if number and number > args.last then return show_work(call('LINDEX', quick, '1'), call('LINDEX', quick, '0')) end
if number then make_claim_ordinary(args.session) end

for _, field in ipairs(call('HKEYS', held)) do
  number = tonumber(field)
  local has_lasted = number and args.first <= number and number <= args.last
  local job = number and (has_lasted or args.shows_work) and held_job(field, call('HGET', held, field))
  if job then show_work(job.queue, job.raw) end
  if has_lasted and job.pid_key ~= NO_KEY then
    call('SET', job.pid_key, args.pid)
    call('HSETNX', keys.awaiting_status(args.session), field, pair('null', job.status_key))
  end
end
