-- Removes records from one stretch of `failed`, and queues the payload given for each, if any.
-- A record goes by its content, as its index changes when another operator removes one.
--
-- args:
--   first:number
--   last:number
--   records[digest, queue, payload]  oldest first; the queue is '' to delete it without a retry
-- reply:
--   digests             of those that were taken

local present, to_remove, taken = {}, {}, {}
bypass_maxmemory()
for _, record in ipairs(call('LRANGE', keys.failed, args.first, args.last)) do
  local digest = redis.sha1hex(record)
  present[digest] = {record = record, count = present[digest] and present[digest].count + 1 or 1}
end

for _, wanted in ipairs(args.records) do
  local found = present[wanted.digest]
  if found and found.count > 0 and (wanted.queue == '' or is_list(wanted.queue)) then
    if wanted.queue ~= '' then revive(job_of(wanted.queue, wanted.payload)) end
    found.count, to_remove[found.record] = found.count - 1, (to_remove[found.record] or 0) + 1
    taken[#taken + 1] = wanted.digest
  end
end

take_from_list(keys.failed, args.first, args.last, function(record)
  to_remove[record] = (to_remove[record] or 0) - 1
  return to_remove[record] >= 0
end)
return taken
