-- args:
--   first               ranks among the seconds that have delayed items
--   last
-- reply:
--   sizes               each second, followed by its count of items

local sizes = {}
for _, second in ipairs(call('ZRANGE', keys.delayed_seconds, args.first, args.last)) do
  sizes[#sizes + 1], sizes[#sizes + 2] = second, try('LLEN', keys.delayed(second)) or 0
end
return sizes
