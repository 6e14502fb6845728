-- Reads one page of a walk. It goes on in the first list, and into the next ones while there is room.
--
-- args:
--   is_sorted_set:flag
--   direction:number    1, or -1 toward the head
--   index:number        of the next entry of the first list, or -1 to begin at its end
--   anchor              the digest of that entry, by which it is found if the list has shifted
--   lists[]             their keys
-- reply:
--   pages               for each list that it reached: its length, the index at which the page began,
--                       whether the anchor was lost, the entries, their scores, and the next anchor

local range, direction = args.is_sorted_set and 'ZRANGE' or 'LRANGE', args.direction

local function find_anchor(key, from, most, toward)
  for i, entry in ipairs(read_some(range, key, from, most, toward)) do
    if redis.sha1hex(entry) == args.anchor then return from + toward * (i - 1) end
  end
end

-- Lists mostly shift toward the head. Of equal entries, one that was passed already is the safer.
local function resume(key, length)
  local index = math.min(args.index, length - 1)
  if args.anchor == '' then return direction == 1 and args.index or index end
  local found = find_anchor(key, index, 100, -direction) or find_anchor(key, index, 5000, -1)
    or find_anchor(key, index, 1000, 1)
  return found or direction == 1 and 0 or index, not found
end

local pages, room, bytes_left = {}, 1000, MOST_STEP_BYTES
for i, key in ipairs(args.lists) do
  local length = try(args.is_sorted_set and 'ZCARD' or 'LLEN', key) or 0
  local from, is_lost = direction == 1 and 0 or length - 1, false
  if i == 1 and args.index >= 0 then from, is_lost = resume(key, length) end

  local entries, bytes = read_some(range, key, from, room, direction, bytes_left)
  local scores, after = {}, from + direction * #entries
  if args.is_sorted_set and #entries > 0 then
    local last = after - direction
    local both = call('ZRANGE', key, math.min(from, last), math.max(from, last), 'WITHSCORES')
    for at = 2, #both, 2 do scores[at / 2] = both[at] end
  end
  local anchor = after >= 0 and after < length and redis.sha1hex(call(range, key, after, after)[1])
  pages[i] = {length, from, is_lost or false, entries, scores, anchor}
  room, bytes_left = room - math.max(#entries, 1), bytes_left - bytes
  if anchor or room <= 0 or bytes_left <= 0 then break end
end
return pages
