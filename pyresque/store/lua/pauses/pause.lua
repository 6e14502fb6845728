-- Pauses a queue, also on a full Redis. One that is paused already keeps its time.
--
-- args:
--   queue
-- reply:
--   is_new

allow_when_full()
return call('HSETNX', keys.paused_queues, args.queue, time[1])
