-- Reads the oldest delayed items that are due.
--
-- reply:
--   now                 in ms
--   warning
--   lists               each a second and its first items

local room, bytes, lists = 500, MOST_STEP_BYTES, {}
for _, second in ipairs(call('ZRANGEBYSCORE', keys.delayed_seconds, '-inf', time[1], 'LIMIT', 0, 100)) do
  local items, size = read_some('LRANGE', keys.delayed(second), 0, room, 1, bytes)
  room, bytes = room - #items, bytes - size
  if #items > 0 or call('EXISTS', keys.delayed(second)) == 0 then
    lists[#lists + 1] = {second, items}
  end
  if room <= 0 or bytes <= 0 then break end
end
return {now = now, warning = warning, lists = lists}
