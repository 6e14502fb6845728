-- One new job that may be delayed or unique. `enqueue/enqueue_one.lua` names its fields and the reply.

local function enqueue_or_schedule(new)
  local job = job_of(new.queue, new.payload)
  local due, is_unique = math.max(new.at ~= '' and tonumber(new.at) or now + new.delay, now), new.digest ~= ''
  local twin = is_unique and waiting_twin(job.queue, new.digest)
  if twin then return {id = renew(twin, new, job, due).id} end

  if due == now then
    local at_front = is_for_front(job.raw)
    local length = enqueue(job.queue, {job.raw}, {new.is_tracked and job.status_key or nil}, at_front)
    if is_unique then remember_unique(new.digest, job, at_front and 0 or length - 1, due) end
    return {state = JobState.QUEUED, id = job.id}
  elseif new.item ~= '' then
    add_delayed_item(string.format('%.0f', math.ceil(due / 1000)), new.item)
    return {state = JobState.SCHEDULED}
  end
  if new.is_tracked then create_status(job.status_key) end
  if is_unique then remember_unique(new.digest, job, 0, due) end
  schedule(job, due)
  return {state = JobState.SCHEDULED, id = job.id}
end
