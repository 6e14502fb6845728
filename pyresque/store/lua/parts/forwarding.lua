-- use: routing
-- FORWARD_UNKNOWN. exchange.lua calls this, where it is loaded, before it claims from a queue.

-- Moves the foreign jobs at the head, and says how many of the next `most` jobs are ours.
local function screen(token, queue, most)
  local life, key = own .. 'life:' .. token, ns .. 'queue:' .. queue
  local template, ours = call('HGET', life, 'forward'), 0
  for _ = 1, template and 200 or 0 do
    local raw = ours < most and call('LINDEX', key, ours)
    if not raw then break end
    local class = class_of(raw)
    if not class or call('HEXISTS', life, 'class:' .. class) == 1 then
      ours = ours + 1
    elseif ours == 0 then
      move_head(queue, raw, template)
    else
      break
    end
  end
  return ours
end
