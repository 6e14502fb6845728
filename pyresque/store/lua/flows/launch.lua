-- Starts the next batch of the members of groups.
--
-- args:
--   flow                the one that the caller cares about, or ''
-- reply:
--   has_more

bypass_maxmemory()
save_flows()
local start = args.flow ~= '' and pair(args.flow, '') or ''
for _, group in ipairs(call('LRANGE', keys.launching, -100, -1)) do
  if string.sub(group, 1, #start) == start then return true end
end
return false
