-- Where flows meet the lifecycle. `flows.lua` says how one is stored, and how it advances.

local function token_holder(flow)
  local queue, raw, replies = unpack(call('HMGET', flow.key, 'queue', 'payload', 'replies'))
  local job = job_of(queue, raw)
  job.replies, job.result = replies == '1', counts(flow.total, flow.complete, flow.failed)
  return job
end

-- Ends the flow's token. Only a failure that can be retried keeps the hash.
local function end_flow(flow, verdict, should_keep)
  local job = token_holder(flow)
  job.result, job.reason = flow.result or job.result, flow.reason
  call('ZREM', keys.flows, flow.id)
  call('ZREM', keys.flows_awaiting_status, flow.id)
  if should_keep then
    call('HSET', flow.key, 'reason', flow.reason)
    call('EXPIRE', flow.key, KEEP_FAILED_FLOW)
    announce(keys.failed_flows, flow.id, KEEP_FAILED_FLOW)
  else
    call('UNLINK', flow.key)
    call('ZREM', keys.failed_flows, flow.id)
  end
  finish({job}, verdict)
end

-- A flow's failure records outlive it, and must not be taken for work that is still wanted.
local function mark_cancelled(flow)
  local members = 'flow-' .. flow.id .. '-'
  call('HSET', keys.cancelled(members), 'flow', flow.id)
  call('EXPIRE', keys.cancelled(members), KEEP_CANCELLED_MARK)
end

-- Returns whether its token has a status.
local function show_progress(flow)
  local old = read_string(flow.status_key)
  if old then write_status(flow.status_key, old, State.RUNNING, counts(flow.total, flow.complete, flow.failed)) end
  return old
end

local function save_flow(flow)
  for queue, payloads in pairs(flow.to_queue) do
    if payloads and #payloads > 0 then enqueue(queue, payloads, {}) end
  end
  for name, node in pairs(flow.nodes) do
    if node then store_field(flow, 'node:' .. name, cjson.encode(node)) end
  end
  store_field(flow, 'state', flow.state)
  store_field(flow, 'changed_at', digits(now))
  for _, count in ipairs({'total', 'complete', 'failed', 'roots'}) do store_field(flow, count, digits(flow[count])) end
  for first = 1, #flow.fields, 1000 do
    call('HSET', flow.key, unpack(flow.fields, first, math.min(first + 999, #flow.fields)))
  end

  if flow.state == JobState.COMPLETE then return end_flow(flow, Verdict.DONE) end
  if flow.reason then return end_flow(flow, Verdict.FAILED, true) end
  if flow.state ~= JobState.RUNNING then return end
  if flow.is_new then
    call('PERSIST', flow.key)
    call('ZREM', keys.failed_flows, flow.id)
  end
  call('ZADD', keys.flows, digits(now), flow.id)
  if not show_progress(flow) and flow.is_new then call('ZADD', keys.flows_awaiting_status, digits(now), flow.id) end
end

-- Ending one flow's token can end a job of another, so the list is taken first.
local function save_flows()
  launch_members()
  local flows = open_flows
  open_flows = {}
  for _, flow in pairs(flows) do
    if flow.state then save_flow(flow) end
  end
end

-- Undoes the failure of a member. Returns whether it had failed, and its flow can still use it.
local function reopen_member(flow, slot)
  if call('HDEL', flow.key, 'failed:' .. slot) == 0 or not reopen_slot(flow, slot) then return false end
  flow.failed = flow.failed - 1
  return true
end

local function end_member(id, verdict, result, may_be_watched)
  local flow_id, slot = slot_of(id)
  local flow = flow_id and load_flow(flow_id)
  if not (flow and flow.state) then
    if verdict == Verdict.FAILED and is_flow_being_cancelled({id = id}) then mark_cancelled(flow) end
    return
  end
  local queue = may_be_watched and call('HGET', flow.key, slot) or ''
  if queue ~= '' then stop_watching(queue, id) end
  local was_pending = call('HDEL', flow.key, slot) == 1
  if verdict == Verdict.DONE then
    -- A worker that was taken for dead may yet complete a job that has been counted as failed.
    if not (was_pending or reopen_member(flow, slot)) then return end
    flow.complete = flow.complete + 1
    complete_slot(flow, slot, result or 'null')
  elseif was_pending then
    flow.failed = flow.failed + 1
    if verdict ~= Verdict.REMOVED then call('HSET', flow.key, 'failed:' .. slot, '') end
    local how = verdict == Verdict.FAILED and 'failed' or verdict == Verdict.REMOVED and 'was dequeued'
      or verdict == Verdict.EXPIRED and 'expired' or 'was cancelled'
    fail_slot(flow, slot, 'Its job ' .. id .. ' ' .. how .. '.')
  end
end

-- For `finish`.
local function end_members(jobs, verdict)
  allow_when_full()
  for _, job in ipairs(jobs) do
    end_member(job.id, verdict, job.result, job.status_key ~= NO_KEY)
  end
  save_flows()
end

-- For `revive`.
local function revive_member(job)
  local flow_id, slot = slot_of(job.id)
  if not flow_id then return end
  local flow = load_flow(flow_id)
  if flow.state and reopen_member(flow, slot) then
    call('HSET', flow.key, slot, job.queue)
    watch_status(job)
  end
  save_flows()
end

-- Starts the nodes that were staged for `job`. `staged` is "FLOW NODE JOBS". Returns true if the
-- job has handed its token to them, false if it is in that flow itself, so that they only take its
-- slot, and nil if the nodes are gone.
local function start_flow(job, staged)
  local id, name, jobs = string.match(staged, '(%x+) (%w+) (%d+)')
  local flow, own_flow_id, slot = load_flow(id), slot_of(job.id)
  local is_root = own_flow_id ~= id
  if not node_of(flow, name) or not (is_root or call('HDEL', flow.key, slot) == 1) then
    open_flows[id] = nil
    return nil
  end
  if is_root then
    call('HSET', flow.key, 'queue', job.queue, 'payload', job.raw, 'status_key', job.status_key,
      'replies', job.replies and '1' or '0')
    flow.status_key = job.status_key
    flow.state, flow.roots, flow.is_new = JobState.RUNNING, flow.roots + 1, true
  else
    flow.complete = flow.complete + 1
  end
  flow.total = flow.total + jobs
  start_node(flow, name, is_root and 'root' or slot, false)
  save_flows()
  return is_root
end

-- running -> its flow runs in its place. Returns the verdict that applied.
local function hand_over_to_flow(holder, job, staged)
  local is_root = start_flow(job, staged)
  if is_root then
    let_go(keys.held(holder.session), job)
    count_processed(holder.worker, 1)
    return Verdict.FLOW
  end
  local verdict = is_root == nil and Verdict.FAILED or Verdict.DONE
  job.reason = is_root == nil and 'The flow that it returned was gone before it could start.' or nil
  finish({job}, verdict, holder)
  return verdict
end
