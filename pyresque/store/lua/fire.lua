-- use: waiting
-- Enqueue a recurring job for one tick, once however many schedulers ask.
local name, tick, may_overlap, queue, id, payload = unpack(ARGV)
local key = own .. 'cron:' .. name

-- A PHP worker that is killed leaves "running" for ever, so look for whoever has the job.
local function is_running(job_id, status_key)
  if state_of(read_status(status_key)) ~= RUNNING then return false end
  for _, worker in ipairs(call('SMEMBERS', ns .. 'workers')) do
    if string.find(read_status(ns .. 'worker:' .. worker) or '', job_id, 1, true) then return true end
  end
  for _, token in ipairs(call('ZRANGE', own .. 'leases', 0, -1)) do
    for _, entry in ipairs(call('HVALS', own .. 'held:' .. token)) do
      if string.find(entry, job_id, 1, true) then return true end
    end
  end
end

allow_when_full()
local last, last_id, last_queue, is_removed = unpack(
  call('HMGET', key, 'last', 'id', 'queue', 'removed'))
if tonumber(tick) <= tonumber(last or 0) then return 'taken' end
if is_removed then
  call('HSET', key, 'last', tick)
  return 'taken'
end
if may_overlap == '0' and last_id then
  local _, status_key = job_keys(last_id, '')
  if is_waiting(last_queue, status_key) or is_running(last_id, status_key) then
    call('HSET', key, 'last', tick)
    return 'overlaps'
  end
end
if payload ~= '' then
  push(queue, payload)
  if may_overlap == '0' then write_status(select(2, job_keys(id, '')), false, WAITING, 'null') end
  call('HSET', key, 'id', id, 'queue', queue)
end
call('HSET', key, 'last', tick)
return 'fired'
