-- Counts admitted jobs against their rates from now on, as they have waited for their batch.
--
-- args:
--   session
--   jobs[number, limit]

local limits = {}
bypass_maxmemory()
for _, job in ipairs(args.jobs) do
  if call('EXISTS', keys.limit(job.limit)) == 1 then
    call('ZADD', keys.holders(job.limit), now, pair(args.session, job.number))
    limits[job.limit] = true
  end
end
for limit in pairs(limits) do advance(limit) end
