-- use: status
-- For each queue: its size, its blocked jobs, and the age in ms of its first job (or false).
local facts = {}
for i, queue in ipairs(ARGV) do
  local head = try('LINDEX', ns .. 'queue:' .. queue, 0)
  local _, _, since = identify(head or "")
  facts[i] = {
    head and call('LLEN', ns .. 'queue:' .. queue) or 0,
    tonumber(call('HGET', own .. 'blocked', queue) or 0),
    (since and since > 0) and math.max(now - since * 1000, 0) or false,
  }
end
return facts
