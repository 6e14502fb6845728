-- args:
--   queues[]
-- reply:
--   queues              those that a runner could claim from

local found = {}
for _, queue in ipairs(args.queues) do
  if queue_length(queue) > 0 and not is_paused(queue) then found[#found + 1] = queue end
end
return found
