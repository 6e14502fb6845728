-- Queues or schedules one new job that is delayed, unique, or for the front of its queue.
--
-- args:
--   queue
--   payload
--   is_tracked:flag
--   item                its form for php-resque-scheduler, or '' if it is to keep its id
--   at                  when it is due in ms, or '' for `delay` ms from now
--   delay:number
--   is_deferred:flag    the caller has its id already
--   digest              what equal unique jobs have in common, or ''
-- reply:
--   state               nothing if an equal job is waiting
--   id                  its own or the equal job's; nothing if it gets one only when it is due

return enqueue_or_schedule(args)
