-- Moves the given jobs from one stretch of a queue to its head, in their order.
--
-- args:
--   queue
--   first:number
--   last:number
--   entries[]           their payloads
-- reply:
--   count

local is_wanted, moved = set_of(args.entries), {}
bypass_maxmemory()
take_from_list(keys.queue(args.queue), args.first, args.last, function(raw)
  if is_wanted[raw] then moved[#moved + 1] = raw end
  return is_wanted[raw]
end)
if #moved > 0 then move(args.queue, 'LPUSH', unpack(moved)) end
return #moved
