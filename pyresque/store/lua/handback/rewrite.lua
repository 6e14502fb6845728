-- Replaces entries in one stretch of a list, in place.
--
-- args:
--   key
--   first:number
--   last:number
--   changes[digest, entry]
-- reply:
--   count

local replacements, count = {}, 0
for _, change in ipairs(args.changes) do replacements[change.digest] = change.entry end
bypass_maxmemory()
for i, entry in ipairs(call('LRANGE', args.key, args.first, args.last)) do
  local new = replacements[redis.sha1hex(entry)]
  if new then
    call('LSET', args.key, args.first + i - 1, new)
    count = count + 1
  end
end
return count
