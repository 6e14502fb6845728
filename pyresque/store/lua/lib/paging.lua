-- Reading lists and sorted sets in steps that are short in bytes as well as in count.

local MOST_STEP_BYTES = 1000000

-- Up to `most` entries from index `from` on, by LRANGE or ZRANGE, and their size. It goes toward the
-- head if `direction` is -1. It stops soon after `most_bytes`, so it reads at least one entry.
local function read_some(command, key, from, most, direction, most_bytes)
  local entries, bytes, largest, step = {}, 0, 1, 1
  direction, most_bytes = direction or 1, most_bytes or MOST_STEP_BYTES
  while step > 0 and from >= 0 do
    local to = math.max(from + direction * (step - 1), 0)
    local some = try(command, key, math.min(from, to), math.max(from, to)) or {}
    for i = 1, #some do
      local entry = some[direction == 1 and i or #some + 1 - i]
      entries[#entries + 1], bytes = entry, bytes + #entry
      if #entry > largest then largest = #entry end
    end
    if #some < step then break end
    from = to + direction
    -- The steps start small, as the entries may be huge.
    step = math.min(step * 4, 128, most - #entries, math.ceil((most_bytes - bytes) / largest))
  end
  return entries, bytes
end
