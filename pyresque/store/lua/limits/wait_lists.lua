-- Describes those of a page of limits that block jobs.
--
-- args:
--   rules
--   limits[]
-- reply:
--   count               of the limits that it has looked at: all, unless their first jobs are large
--   wait_lists          each a limit, a length, its only queue, its first job's queue time, and
--                       whether it is known to fit `rules`

local wait_lists, count, bytes = {}, 0, 0
while count < #args.limits and bytes < MOST_STEP_BYTES do
  count = count + 1
  local limit = args.limits[count]
  local length = try('LLEN', keys.wait_list(limit)) or 0
  if length > 0 then
    local first = blocked_job(call('LINDEX', keys.wait_list(limit), 0))
    bytes = bytes + #first.raw
    wait_lists[#wait_lists + 1] = {
      limit, length, call('HGET', keys.limit(limit), 'queue'), tostring(first.queue_time or 0),
      fits_rules(limit, args.rules),
    }
  end
end
return {count = count, wait_lists = wait_lists}
