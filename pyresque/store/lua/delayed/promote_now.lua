-- Replaces one delayed item with the job made from it, before its time.
--
-- args:
--   second
--   index_prefix        before an item, names the set in which Ruby and Node note its lists
--   item
--   queue
--   payload
--   status_keys[]       its own, if it is tracked
-- reply:
--   was_there

call('LLEN', keys.queue(args.queue)) -- A key of the wrong type must fail before the item is taken.
local key = keys.delayed(args.second)
if call('LREM', key, 1, args.item) == 0 then return false end
try('SREM', args.index_prefix .. args.item, key, string.sub(key, #namespace + 1))
enqueue(args.queue, {args.payload}, args.status_keys)
forget_second_if_empty(args.second)
return true
