-- Forgets all routes, and those of the given queues that are empty.
--
-- args:
--   queues[]

delete(keys.routes, keys.origins)
for _, queue in ipairs(args.queues) do
  if call('EXISTS', keys.queue(queue)) == 0 then try('SREM', keys.queues, queue) end
end
