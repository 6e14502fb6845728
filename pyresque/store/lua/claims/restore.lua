-- After a flush, a crash or a failover, Redis may have forgotten a runner's last fetches. This holds
-- its jobs again, and finds those that Redis still holds although the runner has reported them.
--
-- args:
--   session
--   seq:number          of the fetch that the runner is about to send
--   last_seq:number     of the last fetch that was answered
--   in_flight[number, queue, raw]
-- reply:
--   orphans             the claims whose report Redis forgot

make_claim_ordinary(args.session)
local held = keys.held(args.session)
local known_seq = tonumber(call('HGET', held, 'seq') or -1)
allow_when_full()
-- Without a lease nobody could recover the jobs. The worker will open the session again shortly.
if known_seq > args.seq or not call('ZSCORE', keys.leases, args.session) then return {} end

local has_forgotten, is_in_flight, orphans = known_seq < args.last_seq, {}, {}
for _, job in ipairs(args.in_flight) do
  is_in_flight[tonumber(job.number)] = true
  if has_forgotten then call('HSET', held, job.number, pair(job.queue, job.raw)) end
end
if has_forgotten then call('HSET', held, 'seq', digits(args.seq - 1)) end
for _, job in ipairs(held_jobs(args.session)) do
  if job.number < args.seq and not is_in_flight[job.number] then
    add_claim(orphans, job)
  end
end
return orphans
