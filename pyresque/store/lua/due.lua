-- The oldest delayed items that are due, as {timestamp, items} for each list.
local schedule = ns .. 'delayed_queue_schedule'
local room, bytes, lists = 500, 1000000, {}
local seconds = call('ZRANGEBYSCORE', schedule, '-inf', time[1], 'LIMIT', 0, 100)
for _, second in ipairs(seconds) do
  local items, step = {}, 1
  repeat -- in growing steps, as the items may be huge
    local some = try('LRANGE', ns .. 'delayed:' .. second, #items, #items + step - 1)
    for _, item in ipairs(some or {}) do
      items[#items + 1], room, bytes = item, room - 1, bytes - #item
    end
    local is_all = not some or #some < step
    step = math.min(step * 4, room)
  until is_all or room <= 0 or bytes <= 0
  if #items > 0 or call('EXISTS', ns .. 'delayed:' .. second) == 0 then
    lists[#lists + 1] = {second, items}
  end
  if room <= 0 or bytes <= 0 then break end
end
return {now, warning, lists}
