-- Empties a queue in one step, by renaming it. `discard.lua` then ends its jobs in batches.
--
-- args:
--   queue
--   name                for the renamed list
--   should_forget:flag  also take the queue out of `queues`, and end its pause
-- reply:
--   count

local count = call('LLEN', keys.queue(args.queue))
bypass_maxmemory()
if count > 0 then
  call('RENAME', keys.queue(args.queue), keys.cleared_queue(args.name))
  call('EXPIRE', keys.cleared_queue(args.name), 3600)
end
if args.should_forget then
  call('SREM', keys.queues, args.queue)
  call('HDEL', keys.paused_queues, args.queue)
end
return count
