-- The runs of a recurring job. `key` is its hash.

-- A PHP worker that is killed leaves "running" for ever, so look for whoever has the job.
local function is_in_a_worker(id)
  for _, worker in ipairs(call('SMEMBERS', keys.workers)) do
    if string.find(read_string(keys.working(worker)) or '', id, 1, true) then return true end
  end
  for _, session in ipairs(call('ZRANGE', keys.leases, 0, -1)) do
    for _, entry in ipairs(call('HVALS', keys.held(session))) do
      if string.find(entry, id, 1, true) then return true end
    end
  end
end

local function has_unfinished_run(key)
  local id, queue = unpack(call('HMGET', key, 'id', 'queue'))
  if not id then return false end
  upgrade_quick_claims()
  if state_of(read_string(keys.status(id))) ~= State.RUNNING then
    return is_waiting(queue, id, keys.status(id))
  end
  return has_running_flow(id) or is_in_a_worker(id)
end

local function start_run(key, job, is_tracked)
  local length = enqueue(job.queue, {job.raw}, is_tracked and {job.status_key} or {})
  if is_tracked then keep_position(job, length - 1, DAY) end
  call('HSET', key, 'id', job.id, 'queue', job.queue, 'run', time[1] .. ' ' .. job.id, 'skipped', 0)
end
