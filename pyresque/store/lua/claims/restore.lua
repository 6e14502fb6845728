-- After a flush, a crash or a failover, Redis may have forgotten a runner's last fetches. This holds
-- its jobs again, and finds those that Redis still holds although the runner has reported them.
--
-- args:
--   session
--   request:number      of the fetch that the runner is about to send
--   first_claim:number  of that fetch
--   in_hand[number, queue, raw]
-- reply:
--   orphans             the claims whose report Redis forgot

local held = keys.held(args.session)
local last_request = tonumber(call('HGET', held, 'seq') or -1)
bypass_maxmemory()
-- Without a lease nobody could recover the jobs. The worker will open the session again shortly.
if last_request > args.request or not call('ZSCORE', keys.leases, args.session) then return {} end

local has_forgotten, is_in_hand, orphans = last_request < args.request - 1, {}, {}
for _, job in ipairs(args.in_hand) do
  is_in_hand[tonumber(job.number)] = true
  if has_forgotten then call('HSET', held, job.number, pair(job.queue, job.raw)) end
end
if has_forgotten then call('HSET', held, 'seq', digits(args.request - 1)) end
for _, job in ipairs(held_jobs(args.session)) do
  if job.number < args.first_claim and not is_in_hand[job.number] then orphans[#orphans + 1] = claim_of(job) end
end
return orphans
