-- Queues new jobs.
--
-- args:
--   queue
--   payloads[]
--   status_keys[]       of those that are tracked

enqueue(args.queue, args.payloads, args.status_keys)
