-- What falls due with time, and so needs some process to look after it.
--
-- reply:
--   now                 in ms, as are the next two
--   next_release        of a scheduled job
--   next_refresh        of a limit
--   has_pending_statuses
--   has_blocked_jobs
--   has_flows
--   has_requests
--   has_requested_cancels
--   overdue             the sessions whose lease has run out, each with the length of that lease
--   workers             how many are registered

local function first_score(key) return call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] or 'inf' end

-- This is a write on purpose. A read-only Redis renews no lease, so it must not look as if it served.
bypass_maxmemory()
local overdue = {}
for i, session in ipairs(call('ZRANGEBYSCORE', keys.leases, '-inf', now, 'LIMIT', 0, 100)) do
  overdue[i] = {session, call('HGET', keys.session(session), 'lease') or '0'}
end
return {
  now = now,
  next_release = first_score(keys.scheduled),
  next_refresh = first_score(keys.limits),
  has_pending_statuses = call('EXISTS', keys.new_pending_statuses, keys.pending_statuses,
    keys.older_pending_statuses) > 0,
  has_blocked_jobs = call('EXISTS', keys.blocked_counts) == 1,
  has_flows = call('EXISTS', keys.flows, keys.launching, keys.stages, keys.queues_with_watched_members) > 0,
  has_requests = (try('LLEN', keys.requests) or 0) > 0,
  has_requested_cancels = call('EXISTS', keys.requested_cancels) == 1,
  overdue = overdue,
  workers = try('SCARD', keys.workers) or 0,
}
