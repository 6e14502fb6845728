-- The timestamps of the schedule from rank ARGV[1] to ARGV[2], each followed by its count of items.
local sizes = {}
for _, second in ipairs(call('ZRANGE', ns .. 'delayed_queue_schedule', ARGV[1], ARGV[2])) do
  sizes[#sizes + 1], sizes[#sizes + 2] = second, try('LLEN', ns .. 'delayed:' .. second) or 0
end
return sizes
