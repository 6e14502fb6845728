-- Chains and groups. A flow is a tree of nodes, each a chain or a group, in one hash:
--
--   state, total, complete, failed, roots    of the whole flow
--   changed_at, reason, outline              for operators
--   payload, queue, replies, status_key      of the job whose token it has
--   started                                  from that job's status, once it has been seen
--   has_secret                               once a result has repeated one, which later results may too
--   copied                                   bytes of `previous` in the members that are out
--   node:NAME                                a node's counts; the name's first letter is its NodeKind
--   NAME-INDEX                               a slot: what it is to start, and once its job is out, the
--                                            queue under which that is watched, or ''
--   failed:SLOT, result:SLOT, previous:NAME  what a retry, `collect` and a group's members need
--   payload:SLOT                             of a watched job, which PHP may lose
--   on_failure:NAME                          the job to start when the node fails
--   step:SLOT                                a past step's arguments, to mask what its result repeats
--
-- A job's id names its flow and its slot. A slot ends once, when its field is deleted, and that
-- starts the next in the same script. Changes gather in Lua's tables until `save_flows`.
--
-- The functions that advance a flow call each other as tail calls, so that any number of steps in
-- a row can be skipped.

local KEEP_FAILED_FLOW = 7 * DAY
local KEEP_CANCELLED_MARK = 400 * DAY
local open_flows = {}

-- The flow and the slot that a job's id names, if it does.
local function slot_of(id)
  local flow, slot = string.match(id or '', '^flow%-(%x+)%-(%w+%-%d+)$')
  if flow and #flow == Format.FLOW_ID_LENGTH then return flow, slot end
end

local function member_prefix(flow_id) return 'flow-' .. flow_id .. '-' end

-- An id that a producer chose may repeat, so its flows get random ids and are listed under it. The
-- flow of any other job has this id.
local function flow_id_for(token) return string.sub(redis.sha1hex(token), 1, Format.FLOW_ID_LENGTH) end

local function latest_flows_of(token)
  return {flow_id_for(token), call('ZRANGE', keys.flows_of(token), -1, -1)[1]}
end

local function is_flow_running(id) return call('HGET', keys.flow(id), 'state') == JobState.RUNNING end

local function has_running_flow(token)
  for _, id in ipairs(latest_flows_of(token)) do
    if is_flow_running(id) then return true end
  end
  return false
end

local function load_flow(id)
  if not open_flows[id] then
    local key = keys.flow(id)
    local state, total, complete, failed, roots, copied, status_key, started, has_secret = unpack(call(
      'HMGET', key, 'state', 'total', 'complete', 'failed', 'roots', 'copied', 'status_key', 'started', 'has_secret'))
    open_flows[id] = {
      id = id, key = key, state = state, status_key = status_key, started = started, has_secret = has_secret,
      total = tonumber(total or 0), complete = tonumber(complete or 0), failed = tonumber(failed or 0),
      roots = tonumber(roots or 0), copied = tonumber(copied or 0), nodes = {}, to_queue = {}, fields = {},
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

-- Returns the slot that it had.
local function delete_node(flow, name)
  local node = flow.nodes[name]
  flow.nodes[name] = false
  call('HDEL', flow.key, 'node:' .. name, 'on_failure:' .. name)
  if string.sub(name, 1, 1) == NodeKind.CHAIN then
    for index = math.max(node.size - Format.EARLIER_STEPS, 1), node.size - 1 do forget_step(flow, name, index) end
  end
  return node.parent
end

local function complete_node(flow, name, result) return complete_slot(flow, delete_node(flow, name), result) end

-- A flow that a chain's last step returns takes the place of that chain, so that a job can return
-- its own continuation for ever. A chain stays if it has an `on_failure` that the flow lacks. The
-- outermost stays for its outline. Returns the chain's name, and whether it goes.
local function continued_chain(flow, slot, on_failure)
  local name, kind, index = string.match(slot, '^((%a)%w+)%-(%d+)$')
  local node = node_of(flow, name)
  if kind == NodeKind.CHAIN and tonumber(index) == node.size and (node.on_failure or on_failure) == on_failure then
    return name, node.parent ~= 'root'
  end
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
  end
  release_copy(flow, name, node)
  if kind == NodeKind.COLLECTING_GROUP then
    node.room = node.room - #result - 1
    if node.room >= 0 then call('HSET', flow.key, 'result:' .. slot, result) end
  end
  if node.complete + node.failed == node.size then return end_group(flow, name) end
end

-- A failed node stays, so that retrying its job can carry the flow on.
local function fail_node(flow, name, reason)
  local node = flow.nodes[name]
  node.has_failed = true
  if node.on_failure then
    local entry = call('HGET', flow.key, 'on_failure:' .. name)
    if entry ~= SlotKind.SKIPPED then start_job(flow, entry, cjson.encode(reason)) end
  end
  return fail_slot(flow, node.parent, reason)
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
  release_copy(flow, name, node)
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
  flow.copied = flow.copied + (node.copy or 0)
  return true
end
