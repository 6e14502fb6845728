-- Chains and groups. A flow is a tree of nodes, each a chain or a group, in one hash:
--
--   state, total, complete, failed, roots    of the whole flow
--   changed_at, reason, outline              for operators
--   payload, queue, replies, status_key      of the job whose token it has
--   node:NAME                                a node's counts; the name's first letter is its NodeKind
--   NAME-INDEX                               a slot: what it is to start, and once its job is out, the
--                                            queue under which that is watched, or ''
--   failed:SLOT, result:SLOT, previous:NAME  what a retry, `collect` and a group's members need
--   step:SLOT                                a past step's arguments, to mask what its result repeats
--
-- A job's id names its flow and its slot. A slot ends once, when its field is deleted, and that
-- starts the next in the same script. Changes gather in Lua's tables until `save_flows`.

local KEEP_FAILED_FLOW = 7 * DAY
local KEEP_CANCELLED_MARK = 400 * DAY
local MOST_LAUNCHED = 300
local MOST_LAUNCHED_BYTES = 500000
local open_flows = {}

local function flow_id_for(token) return string.sub(redis.sha1hex(token), 1, Format.FLOW_ID_LENGTH) end

-- The flow and the slot that a job's id names, if it does.
local function slot_of(id) return string.match(id or '', '^flow%-(%x+)%-(%w+%-%d+)$') end

local function is_flow_running(id) return call('HGET', keys.flow(id), 'state') == JobState.RUNNING end

local function load_flow(id)
  if not open_flows[id] then
    local key = keys.flow(id)
    local state, total, complete, failed, roots, status_key =
      unpack(call('HMGET', key, 'state', 'total', 'complete', 'failed', 'roots', 'status_key'))
    open_flows[id] = {
      id = id, key = key, state = state, status_key = status_key, nodes = {}, to_queue = {}, fields = {},
      total = tonumber(total or 0), complete = tonumber(complete or 0),
      failed = tonumber(failed or 0), roots = tonumber(roots or 0),
    }
  end
  return open_flows[id]
end

local function node_of(flow, name)
  if flow.nodes[name] == nil then
    local record = call('HGET', flow.key, 'node:' .. name)
    flow.nodes[name] = record and cjson.decode(record)
  end
  return flow.nodes[name]
end

local function counts(total, complete, failed)
  return string.format('{"total":%d,"complete":%d,"failed":%d}', total, complete, failed)
end

local function store_field(flow, field, value)
  local fields = flow.fields
  fields[#fields + 1], fields[#fields + 2] = field, value
end

-- Only its status tells how a job ended that a PHP worker ran.
local function watch_status(job)
  create_status(job.status_key)
  local key = keys.watched_members(job.queue)
  call('ZADD', key, (call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] or 0) + 1, job.id)
  call('SADD', keys.queues_with_watched_members, job.queue)
end

local function stop_watching(queue, id)
  call('ZREM', keys.watched_members(queue), id)
  if call('EXISTS', keys.watched_members(queue)) == 0 then call('SREM', keys.queues_with_watched_members, queue) end
end

-- Starts what `flows/staging.py` wrote into a slot. Returns how many bytes that took.
local function start_slot(flow, slot, entry, previous, has_next_step)
  local kind, rest = string.sub(entry, 1, 1), string.sub(entry, 2)
  if kind == SlotKind.NODE then
    call('HDEL', flow.key, slot)
    start_node(flow, rest, slot, previous)
    return 0
  elseif kind == SlotKind.SKIPPED or kind == SlotKind.DETACHED then
    if kind == SlotKind.DETACHED then enqueue_or_schedule(cjson.decode(rest)) end
    call('HDEL', flow.key, slot)
    flow.complete = flow.complete + 1
    complete_slot(flow, slot, 'null')
    return #entry
  end

  local at, delay, parts = string.match(rest, '^(%d+) (%d+) (.*)')
  local due, queue, payload = math.max(tonumber(at), now + delay), unpair(parts)
  local before_previous, after = unpair(payload)
  local raw = (before_previous ~= '' and before_previous .. previous or '') .. after
    .. string.format('%.3f}', due / 1000)
  if has_next_step then
    store_field(flow, 'step:' .. slot, (before_previous ~= '' and before_previous .. 'null' or '') .. after .. '0}')
  end
  if kind == SlotKind.WATCHED then watch_status(job_of(queue, raw)) end
  if not flow.to_queue[queue] then flow.to_queue[queue] = is_list(queue) and {} end
  if due > now or not flow.to_queue[queue] then
    schedule(job_of(queue, raw), due)
  else
    table.insert(flow.to_queue[queue], raw)
  end
  store_field(flow, slot, kind == SlotKind.WATCHED and queue or '')
  return #raw
end

local function start_next_step(flow, name, previous)
  local node = flow.nodes[name]
  local slot = name .. '-' .. digits(node.complete + 1)
  return start_slot(flow, slot, call('HGET', flow.key, slot), previous, node.complete + 1 < node.size)
end

-- A group may be huge, so `launch_members` starts its members a batch at a time.
local function start_node(flow, name, parent, previous)
  node_of(flow, name).parent = parent
  if string.sub(name, 1, 1) == NodeKind.CHAIN then return start_next_step(flow, name, previous) end
  if previous then call('HSET', flow.key, 'previous:' .. name, previous) end
  call('RPUSH', keys.launching, pair(flow.id, name))
end

local function launch_members()
  local jobs, bytes = 0, 0
  while jobs < MOST_LAUNCHED and bytes < MOST_LAUNCHED_BYTES do
    local next_group = call('LPOP', keys.launching)
    if not next_group then return end
    local id, name = unpair(next_group)
    local flow = load_flow(id)
    local node, previous = node_of(flow, name), call('HGET', flow.key, 'previous:' .. name)
    jobs = jobs + 1
    while node and node.launched < node.size and jobs < MOST_LAUNCHED and bytes < MOST_LAUNCHED_BYTES do
      node.launched, jobs = node.launched + 1, jobs + 1
      local slot = name .. '-' .. digits(node.launched)
      bytes = bytes + start_slot(flow, slot, call('HGET', flow.key, slot), previous)
    end
    if node and node.launched < node.size then
      call('RPUSH', keys.launching, next_group)
    elseif node then
      call('HDEL', flow.key, 'previous:' .. name)
      if node.size == 0 then end_group(flow, name) end
    end
  end
end

local function complete_node(flow, name, result)
  local parent = flow.nodes[name].parent
  flow.nodes[name] = false
  call('HDEL', flow.key, 'node:' .. name)
  return complete_slot(flow, parent, result)
end

local function collected_results(flow, name)
  local results, size = {}, flow.nodes[name].size
  for first = 1, size, 1000 do
    local fields = {}
    for index = first, math.min(first + 999, size) do
      fields[#fields + 1] = 'result:' .. name .. '-' .. digits(index)
    end
    for _, result in ipairs(call('HMGET', flow.key, unpack(fields))) do results[#results + 1] = result or 'null' end
    call('HDEL', flow.key, unpack(fields))
  end
  return table.concat(results, ',')
end

local function end_group(flow, name)
  local node = flow.nodes[name]
  local result = counts(node.size, node.complete, node.failed)
  if node.room < 0 then
    return fail_node(flow, name, "A group's collected results are larger than MAX_PAYLOAD.")
  elseif node.failed > 0 and not node.allows_failures then
    return fail_node(flow, name, string.format("%d of a group's %d members failed.%s",
      node.failed, node.size, node.last_reason and ' ' .. node.last_reason or ''))
  elseif string.sub(name, 1, 1) == NodeKind.COLLECTING_GROUP then
    result = string.sub(result, 1, -2) .. ',"results":[' .. collected_results(flow, name) .. ']}'
  end
  return complete_node(flow, name, result)
end

local function complete_slot(flow, slot, result)
  if slot == 'root' then
    flow.roots = flow.roots - 1
    if flow.roots == 0 then flow.state, flow.result = JobState.COMPLETE, result end
    return
  end
  local name, kind = string.match(slot, '^((%a)%w+)')
  local node = node_of(flow, name)
  node.complete = node.complete + 1
  if kind == NodeKind.CHAIN then
    if node.complete == node.size then return complete_node(flow, name, result) end
    return start_next_step(flow, name, result)
  elseif kind == NodeKind.COLLECTING_GROUP then
    node.room = node.room - #result - 1
    if node.room >= 0 then call('HSET', flow.key, 'result:' .. slot, result) end
  end
  if node.complete + node.failed == node.size then return end_group(flow, name) end
end

-- A failed node stays, so that retrying its job can carry the flow on.
local function fail_node(flow, name, reason)
  flow.nodes[name].has_failed = true
  return fail_slot(flow, flow.nodes[name].parent, reason)
end

local function fail_slot(flow, slot, reason)
  if slot == 'root' then
    flow.state, flow.reason = JobState.FAILED, reason
    return
  end
  local name, kind = string.match(slot, '^((%a)%w+)')
  local node = node_of(flow, name)
  node.failed, node.last_reason = node.failed + 1, reason
  if kind == NodeKind.CHAIN then return fail_node(flow, name, reason) end
  if node.complete + node.failed == node.size then return end_group(flow, name) end
end

-- Undoes `fail_slot`, unless a group that allows failures has gone on without it.
local function reopen_slot(flow, slot)
  if slot == 'root' then
    flow.state, flow.reason, flow.is_new = JobState.RUNNING, nil, true
    return true
  end
  local node = node_of(flow, string.match(slot, '^%w+'))
  if not node or (node.has_failed and not reopen_slot(flow, node.parent)) then return false end
  node.failed, node.has_failed, node.last_reason = node.failed - 1, false, nil
  return true
end
