-- Replaces the first items of a second with the jobs made from them, unless another scheduler got
-- there first.
--
-- args:
--   second
--   count:number
--   digest              of those items, joined by line feeds
--   batches[queue, payloads, status_keys]  how many of each of the next two lists go to a queue
--   payloads[]
--   status_keys[]
--   records[]           failure records, for items that could not be made into jobs
-- reply:
--   is_done
--   damaged_queue       one whose key is not a list; nothing was changed

local key = keys.delayed(args.second)
bypass_maxmemory()
local items = args.count > 0 and call('LRANGE', key, 0, args.count - 1) or {}
if redis.sha1hex(table.concat(items, '\n')) ~= args.digest then return {} end
-- There is no rollback, so find a key of the wrong type before writing to any.
for _, batch in ipairs(args.batches) do
  if not is_list(batch.queue) then return {damaged_queue = batch.queue} end
end

local refused = {}
for i, record in ipairs(args.records) do refused[i] = {record = record, status_key = NO_KEY} end
finish(refused, Verdict.FAILED)

local payloads_done, statuses_done = 0, 0
for _, batch in ipairs(args.batches) do
  enqueue(batch.queue,
    {unpack(args.payloads, payloads_done + 1, payloads_done + batch.payloads)},
    {unpack(args.status_keys, statuses_done + 1, statuses_done + batch.status_keys)})
  payloads_done, statuses_done = payloads_done + batch.payloads, statuses_done + batch.status_keys
end

-- PHP's items have no index, and pay for one command in all.
local indexes = {}
for i, item in ipairs(items) do indexes[i] = keys.delayed_index(item) end
if #indexes > 0 and call('EXISTS', unpack(indexes)) > 0 then
  for _, item in ipairs(items) do unindex_item(args.second, item) end
end
call('LTRIM', key, args.count, -1)
forget_second_if_empty(args.second)
return {is_done = true}
