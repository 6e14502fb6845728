-- Replaces one delayed item with the job made from it, before its time.
--
-- args:
--   second
--   item
--   queue
--   payload
--   status_keys[]       its own, if it is tracked
-- reply:
--   was_there

call('LLEN', keys.queue(args.queue)) -- A key of the wrong type must fail before the item is taken.
if call('LREM', keys.delayed(args.second), 1, args.item) == 0 then return false end
unindex_item(args.second, args.item)
enqueue(args.queue, {args.payload}, args.status_keys)
forget_second_if_empty(args.second)
return true
