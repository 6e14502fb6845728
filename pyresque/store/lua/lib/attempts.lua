-- Attempts. Each job has a list of them, as "END JSON", where END is when the attempt ended. One
-- log has "END ID" for all jobs, in the order of writing, so that the oldest can be dropped.

local function attempts_key(id)
  local name = 'attempts:' .. id
  return keys.own(name)
end

local function drop_oldest_attempt()
  local ended, id = string.match(call('LPOP', keys.own('attempts')), '^(%S+ )(.*)')
  -- The job's own list may have dropped it already.
  local first = call('LINDEX', attempts_key(id), 0)
  if first and string.sub(first, 1, #ended) == ended then call('LPOP', attempts_key(id)) end
end
