-- Replace entries in one stretch of a list, in place. Replies with the count.
-- ARGV: the list's name, first, last, then a digest and a replacement for each.
local key, first, replacements, count = ns .. ARGV[1], tonumber(ARGV[2]), {}, 0
for at = 4, #ARGV, 2 do replacements[ARGV[at]] = ARGV[at + 1] end
allow_when_full()
for i, entry in ipairs(call('LRANGE', key, first, ARGV[3])) do
  local new = replacements[redis.sha1hex(entry)]
  if new then
    call('LSET', key, first + i - 1, new)
    count = count + 1
  end
end
return count
