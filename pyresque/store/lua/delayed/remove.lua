-- Deletes the given items from one stretch of a second's list. They have no id and no status yet.
--
-- args:
--   second
--   most:number
--   first:number
--   last:number
--   entries[]
-- reply:
--   count

local key, is_wanted, left = keys.delayed(args.second), set_of(args.entries), args.most
bypass_maxmemory()
local count = take_from_list(key, args.first, args.last, function(item)
  if is_wanted[item] then left = left - 1 end
  return is_wanted[item] and left >= 0
end)
if count > 0 and left >= 0 then -- Otherwise an equal item stays, which Ruby must still find.
  for item in pairs(is_wanted) do unindex_item(args.second, item) end
end
forget_second_if_empty(args.second)
return count
