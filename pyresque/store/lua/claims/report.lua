-- Carries out the outcomes that need more than `fetch.lua` does. It is sent just ahead of one.
--
-- args:
--   session
--   worker
--   request:number      that of the fetch
--   outcomes[number, verdict, data, delay, replies, reason, has_secret]
--   holds[number, name, class, duration]
-- reply:
--   warning

local last_request = tonumber(call('HGET', keys.held(args.session), 'seq'))
if not last_request or args.request < last_request then return end
bypass_maxmemory()
for _, hold in ipairs(args.holds) do report_hold(args.session, hold) end

-- Completions end together, so that a flow is loaded and saved once for all its members.
local holder, completed, others = {session = args.session, worker = args.worker}, {}, {}
for _, outcome in ipairs(args.outcomes) do
  if outcome.verdict == Verdict.DONE then
    completed[#completed + 1] = ended_job(args.session, outcome)
  else
    others[#others + 1] = outcome
  end
end
if #completed > 0 then finish(completed, Verdict.DONE, holder) end
for _, job in ipairs(completed) do unlock(args.session, job) end
for _, outcome in ipairs(others) do apply_outcome(holder, outcome) end
return warning
