-- use: waiting
-- Take one of php-resque-scheduler's items, and queue the payload made from it, if one is given.
local second, item, queue, payload, status_key = unpack(ARGV)
local key = ns .. 'delayed:' .. second
if queue ~= '' then call('LLEN', ns .. 'queue:' .. queue) end -- any error comes before the LREM
if call('LREM', key, 1, item) == 0 then return 0 end
if queue ~= '' then push(queue, payload) end
if status_key ~= '' then write_status(status_key, false, WAITING, 'null') end
if call('EXISTS', key) == 0 then call('ZREM', ns .. 'delayed_queue_schedule', second) end
return 1
