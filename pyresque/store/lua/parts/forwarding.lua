-- use: routing
-- FORWARD_UNKNOWN. exchange.lua calls this, where it is loaded, before it claims from a queue.

-- Moves the foreign jobs at the head, and says how many of the next `most` jobs are ours.
-- What cannot be passed on counts as ours: it goes to `failed`, and does not hold up the queue.
local function screen(token, queue, most)
  local life, key = own .. 'life:' .. token, ns .. 'queue:' .. queue
  local template, ours = call('HGET', life, 'forward'), 0
  while template and ours < most and may_look() do
    local raw = call('LINDEX', key, ours)
    if not raw then break end
    local class = class_of(raw)
    if not class or call('HEXISTS', life, 'class:' .. class) == 1 then
      ours = ours + 1
    elseif ours > 0 then
      break
    elseif not move_head(queue, raw, class, template) then
      ours = 1
    end
  end
  return ours
end
