-- Attempts. Each job has a list of them, as "END JSON", where END is when the attempt ended. One
-- log has "END ID" for all jobs, in the order of writing, so that the oldest can be dropped.

local function drop_oldest_attempt()
  local ended, id = string.match(call('LPOP', keys.attempt_log), '^(%S+ )(.*)')
  -- The job's own list may have dropped it already.
  local first = call('LINDEX', keys.attempts(id), 0)
  if first and string.sub(first, 1, #ended) == ended then call('LPOP', keys.attempts(id)) end
end
