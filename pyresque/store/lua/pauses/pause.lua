-- Pauses a queue, also on a full Redis. One that is paused already keeps its time.
--
-- args:
--   queue
-- reply:
--   is_new

bypass_maxmemory()
return call('HSETNX', keys.paused_queues, args.queue, time[1])
