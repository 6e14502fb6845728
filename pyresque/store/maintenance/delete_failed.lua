-- Deletes records from a stretch of `failed`. They go by their content, as a retry or another
-- worker may have moved other records to their places since they were read.
--
-- args:
--   first:number
--   last:number
--   digests[]
-- reply:
--   digests             of those that were deleted, the last one first

local wanted, deleted = set_of(args.digests), {}
allow_when_full()
take_from_list(keys.failed, args.first, args.last, function(record)
  local digest = redis.sha1hex(record)
  if wanted[digest] then deleted[#deleted + 1] = digest end
  return wanted[digest]
end)
return deleted
