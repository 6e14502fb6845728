-- Queues the scheduled jobs that are due.
--
-- reply:
--   warning

bypass_maxmemory()
local bytes = 0
for _ = 1, 200 do
  local member = call('ZRANGEBYSCORE', keys.scheduled, '-inf', now, 'LIMIT', 0, 1)[1]
  if not member or bytes >= MOST_STEP_BYTES then break end
  local job = scheduled_job(member)
  bytes = bytes + #member
  if is_list(job.queue) then
    release(job, member)
  else
    call('ZADD', keys.scheduled, now + 1000, member)
  end
end
return warning
