-- Reads the next jobs to sort, unless the queue has no backlog or another runner is at it.
--
-- args:
--   queue
--   free_slots:number
-- reply:
--   payloads

local queue = args.queue
if queue_length(queue) <= (takes_turns(queue) and 0 or math.max(args.free_slots, 1)) then return {} end
local first = #jobs_ahead(queue, Format.MOST_SORTED)
if first == Format.MOST_SORTED or first == queue_length(queue) then return {} end
bypass_maxmemory()
if not call('SET', keys.sorting(queue), '1', 'NX', 'PX', 250) then return {} end
return (read_some('LRANGE', keys.queue(queue), first, Format.MOST_SORTED))
