-- Where flows meet the lifecycle. `flows.lua` says how one is stored, and how it advances.

local function token_holder(flow)
  local queue, raw, replies = unpack(call('HMGET', flow.key, 'queue', 'payload', 'replies'))
  local job = job_of(queue, raw)
  job.status_key, job.replies = flow.status_key, replies == '1'
  return job
end

local function progress_of(flow) return counts(flow.total, flow.complete, flow.failed) end

local function give_up_token(flow)
  flow.status_key = NO_KEY
  call('HSET', flow.key, 'status_key', NO_KEY)
end

local function adopt_status(flow, status)
  flow.started = started_in(status) or 'null'
  call('HSET', flow.key, 'started', flow.started)
end

-- The status of the flow's token. A later job with the same id takes it over for good.
local function own_status(flow)
  local status = read_string(flow.status_key)
  if not status then return end
  if has_ended(status) and is_outdated(token_holder(flow)) then return give_up_token(flow) end
  if not flow.started then -- PHP has written it late.
    local job = token_holder(flow)
    if is_started_after(job, status) or not is_status_of(job, status) then return give_up_token(flow) end
    adopt_status(flow, status)
  elseif (started_in(status) or 'null') ~= flow.started or state_of(status) == State.WAITING then
    return give_up_token(flow)
  end
  return status
end

-- Ends the flow's token. Only a failure that can be retried keeps the hash.
local function end_flow(flow, verdict, should_keep)
  own_status(flow)
  local job = token_holder(flow)
  job.result, job.reason = flow.result or progress_of(flow), flow.reason
  job.has_secret = flow.result and flow.has_secret
  call('ZREM', keys.flows, flow.id)
  call('ZREM', keys.flows_awaiting_status, flow.id)
  if should_keep then
    call('HSET', flow.key, 'reason', flow.reason)
    call('EXPIRE', flow.key, KEEP_FAILED_FLOW)
    announce(keys.failed_flows, flow.id, KEEP_FAILED_FLOW)
  else
    call('UNLINK', flow.key)
    call('ZREM', keys.failed_flows, flow.id)
    call('ZREM', keys.flows_of(job.id), flow.id)
  end
  finish({job}, verdict)
end

-- A flow's failure records outlive it, and must not be taken for work that is still wanted.
local function mark_cancelled(flow)
  local members = member_prefix(flow.id)
  call('HSET', keys.cancelled(members), 'flow', flow.id)
  call('EXPIRE', keys.cancelled(members), KEEP_CANCELLED_MARK)
end

-- Returns whether its token has a status. That of a failed flow may have expired before its retry.
local function show_progress(flow)
  local old = own_status(flow)
  if not old and flow.is_new and flow.started and flow.status_key ~= NO_KEY then
    old = '"started":' .. flow.started -- All that `write_status` keeps of an old status.
  end
  if old then write_status(flow.status_key, old, State.RUNNING, progress_of(flow)) end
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
  for _, count in ipairs({'total', 'complete', 'failed', 'roots', 'copied'}) do store_field(flow, count, digits(flow[count])) end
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

-- Returns whether its job was still out.
local function close_slot(flow, slot, id)
  local queue = call('HGET', flow.key, slot)
  if not queue then return false end
  if queue ~= '' then stop_watching(queue, id) end
  call('HDEL', flow.key, slot, 'payload:' .. slot)
  return true
end

local function why_member_failed(job, verdict)
  local class = string.match(job.raw, '^{"class":(".-"),"args"')
  local how = verdict == Verdict.REMOVED and 'was dequeued.' or verdict == Verdict.EXPIRED and 'expired.'
    or verdict == Verdict.CANCELLED and 'was cancelled.' or job.reason and 'failed: ' .. job.reason or 'failed.'
  return 'Its job ' .. (class and cjson.decode(class) .. ' (' .. job.id .. ')' or job.id) .. ' ' .. how
end

local function end_member(job, verdict)
  local flow_id, slot = slot_of(job.id)
  if not flow_id then return end
  local flow = load_flow(flow_id)
  if not flow.state then
    if verdict == Verdict.FAILED and is_flow_being_cancelled(job) then mark_cancelled(flow) end
    return
  end
  local was_out = close_slot(flow, slot, job.id)
  if verdict == Verdict.DONE then
    -- A worker that was taken for dead may yet complete a job that has been counted as failed.
    if not (was_out or reopen_member(flow, slot)) then return end
    flow.complete = flow.complete + 1
    if job.has_secret then
      flow.has_secret = true
      store_field(flow, 'has_secret', '')
    end
    complete_slot(flow, slot, job.result or 'null')
  elseif was_out then
    flow.failed = flow.failed + 1
    if verdict ~= Verdict.REMOVED then call('HSET', flow.key, 'failed:' .. slot, '') end
    fail_slot(flow, slot, why_member_failed(job, verdict))
  end
end

-- For `finish`.
local function end_members(jobs, verdict)
  bypass_maxmemory()
  for _, job in ipairs(jobs) do end_member(job, verdict) end
  save_flows()
end

-- For `revive`.
local function revive_member(job)
  local flow_id, slot = slot_of(job.id)
  if not flow_id then return end
  local flow = load_flow(flow_id)
  if flow.state and reopen_member(flow, slot) then watch_member(flow, slot, job) end
  save_flows()
end

local function list_under_token(flow, token)
  local key = keys.flows_of(token)
  for _, oldest in ipairs(call('ZRANGE', key, 0, 1)) do -- A failed flow expires unnoticed.
    if call('EXISTS', keys.flow(oldest)) == 0 then call('ZREM', key, oldest) end
  end
  call('ZADD', key, string.format('%s%06d', time[1], tonumber(time[2])), flow.id)
  call('EXPIRE', key, KEEP_CANCELLED_MARK)
end

local function take_token(flow, job)
  for _, id in ipairs(yield_status(job) and {} or latest_flows_of(job.id)) do
    if call('HEXISTS', keys.flow(id), 'state') == 1 then give_up_token({key = keys.flow(id)}) end
  end
  if flow.id ~= flow_id_for(job.id) then list_under_token(flow, job.id) end
  leave_later_job_alone(job)
  note_latest(job)
  local status = read_string(job.status_key)
  if state_of(status) == State.RUNNING then adopt_status(flow, status) end
  call('HSET', flow.key, 'queue', job.queue, 'payload', job.raw, 'status_key', job.status_key,
    'replies', job.replies and '1' or '0')
  flow.status_key, flow.state, flow.roots, flow.is_new = job.status_key, JobState.RUNNING, 1, true
end

-- The slot for the node that a flow's job has returned.
local function slot_after(flow, slot, node)
  local chain, is_replaced = continued_chain(flow, slot, node.on_failure)
  if is_replaced then return delete_node(flow, chain) end
  if chain then flow.nodes[chain].on_failure = nil end -- It is the node's now, and must not run twice.
  return slot
end

-- Starts the nodes that were staged for `job`. `staged` is "FLOW NODE JOBS". Returns true if the
-- job has handed its token to them, false if it is in that flow itself, so that they only take its
-- slot, and nil if the nodes are gone.
local function start_flow(job, staged)
  local id, name, jobs = string.match(staged, '(%x+) (%w+) (%d+)')
  local flow, own_flow_id, slot = load_flow(id), slot_of(job.id)
  local node, is_root = node_of(flow, name), own_flow_id ~= id
  if not node or not (is_root or close_slot(flow, slot, job.id)) then
    open_flows[id] = nil
    return nil
  end
  if is_root then take_token(flow, job) else flow.complete = flow.complete + 1 end
  flow.total = flow.total + jobs
  start_node(flow, name, is_root and 'root' or slot_after(flow, slot, node), false)
  save_flows()
  return is_root
end

-- running -> its flow runs in its place. Returns the verdict that applied.
local function hand_over_to_flow(holder, job, staged)
  local is_root = nil
  if call('HDEL', keys.stages, pair(string.match(staged, '(%x+) %a(%d+)'))) == 1 then is_root = start_flow(job, staged) end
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
