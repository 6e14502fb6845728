-- Starting a flow's steps and members. `flows.lua` says how they are stored, and how they end.

local MOST_COPIED_BYTES = 16 * 1024 * 1024
local ALWAYS_FITS = 64 * 1024
-- Of one batch, so that Redis is never busy for long.
local jobs_left_to_launch = 0
local bytes_left_to_launch = 0

-- Only its status tells how a job ended that a PHP worker ran.
local function watch_member(flow, slot, job)
  call('HSET', flow.key, slot, job.queue, 'payload:' .. slot, job.raw)
  create_status(job.status_key)
  local key = keys.watched_members(job.queue)
  call('ZADD', key, (call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] or 0) + 1, job.id)
  call('SADD', keys.queues_with_watched_members, job.queue)
end

local function stop_watching(queue, id)
  call('ZREM', keys.watched_members(queue), id)
  if call('EXISTS', keys.watched_members(queue)) == 0 then call('SREM', keys.queues_with_watched_members, queue) end
end

-- Queues or schedules the job of an entry. Returns its queue, its payload, and a function that
-- gives the start of that payload with another `previous`.
local function start_job(flow, entry, previous, has_secret)
  local at, delay, parts = string.match(entry, '^.(%d+) (%d+) (.*)')
  local due, queue, payload = math.max(tonumber(at), now + delay), unpair(parts)
  local before_previous, after = unpair(payload)
  if has_secret and before_previous ~= '' then -- `after` begins by closing the arguments.
    after = '}],"previous_has_secret":true' .. string.sub(after, 3)
  end
  local function with_previous(value) return (before_previous ~= '' and before_previous .. value or '') .. after end
  local raw = with_previous(previous) .. string.format('%.3f}', due / 1000)
  if not flow.to_queue[queue] then flow.to_queue[queue] = is_list(queue) and {} end
  if due > now or not flow.to_queue[queue] then
    schedule(job_of(queue, raw), due)
  elseif is_for_front(raw) then
    enqueue(queue, {raw}, {}, true)
  else
    table.insert(flow.to_queue[queue], raw)
  end
  bytes_left_to_launch = bytes_left_to_launch - #raw
  return queue, raw, with_previous
end

-- Starts what `flows/staging.py` wrote into a slot.
local function start_slot(flow, slot, previous, has_next_step)
  local entry = call('HGET', flow.key, slot)
  local kind = string.sub(entry, 1, 1)
  if kind == SlotKind.NODE then
    call('HDEL', flow.key, slot)
    return start_node(flow, string.sub(entry, 2), slot, previous)
  elseif kind == SlotKind.SKIPPED or kind == SlotKind.DETACHED then
    if kind == SlotKind.DETACHED then enqueue_or_schedule(cjson.decode(string.sub(entry, 2))) end
    call('HDEL', flow.key, slot)
    flow.complete, bytes_left_to_launch = flow.complete + 1, bytes_left_to_launch - #entry
    return complete_slot(flow, slot, 'null')
  end
  local queue, raw, with_previous = start_job(flow, entry, previous, flow.has_secret)
  if has_next_step then store_field(flow, 'step:' .. slot, with_previous('null') .. '0}') end
  if kind == SlotKind.WATCHED then return watch_member(flow, slot, job_of(queue, raw)) end
  store_field(flow, slot, '')
end

local function forget_step(flow, name, index) call('HDEL', flow.key, 'step:' .. name .. '-' .. digits(index)) end

local function start_next_step(flow, name, previous)
  local node = flow.nodes[name]
  if node.complete > Format.EARLIER_STEPS then forget_step(flow, name, node.complete - Format.EARLIER_STEPS) end
  return start_slot(flow, name .. '-' .. digits(node.complete + 1), previous, node.complete + 1 < node.size)
end

-- A group may be huge, so `launch_members` starts its members a batch at a time.
local function launch_later(flow, name) call('RPUSH', keys.launching, pair(flow.id, name)) end

local function start_node(flow, name, parent, previous)
  local node = node_of(flow, name)
  node.parent = parent
  if string.sub(name, 1, 1) == NodeKind.CHAIN then return start_next_step(flow, name, previous) end
  if previous then
    call('HSET', flow.key, 'previous:' .. name, previous)
    node.copy = #previous
  end
  launch_later(flow, name)
end

local known_free_memory = false

-- Bytes until Redis refuses writes. There is no such limit if it evicts, or does not say.
local function free_memory()
  if not known_free_memory then
    local info = redis.pcall('INFO', 'memory')
    local used, most = string.match(type(info) == 'string' and info or '',
      '\nused_memory:(%d+).*\nmaxmemory:([1-9]%d*).*\nmaxmemory_policy:noeviction')
    known_free_memory = used and most - used or math.huge
  end
  return known_free_memory
end

-- Each member gets a copy of `previous`, so only as many are out at once as Redis has room for.
-- One always is, and its ending lets the group go on.
local function has_room_for_member(flow, node)
  return not node.copy or node.launched == node.complete + node.failed
    or flow.copied < ALWAYS_FITS or flow.copied < math.min(MOST_COPIED_BYTES, free_memory())
end

local function release_copy(flow, name, node)
  flow.copied = flow.copied - (node.copy or 0)
  if node.waits_for_room then launch_later(flow, name) end
  node.waits_for_room = nil
end

local function may_launch_more() return jobs_left_to_launch > 0 and bytes_left_to_launch > 0 end

local function launch_group(flow, name, node)
  local previous = call('HGET', flow.key, 'previous:' .. name)
  while node.launched < node.size do
    if not may_launch_more() then return launch_later(flow, name) end
    node.waits_for_room = not has_room_for_member(flow, node) or nil
    if node.waits_for_room then return end
    node.launched, jobs_left_to_launch = node.launched + 1, jobs_left_to_launch - 1
    flow.copied = flow.copied + (node.copy or 0)
    start_slot(flow, name .. '-' .. digits(node.launched), previous)
  end
  call('HDEL', flow.key, 'previous:' .. name)
  if node.size == 0 then end_group(flow, name) end
end

local function launch_members()
  jobs_left_to_launch, bytes_left_to_launch = 300, 500000
  while may_launch_more() do
    local next_group = call('LPOP', keys.launching)
    if not next_group then return end
    local id, name = unpair(next_group)
    local flow = load_flow(id)
    jobs_left_to_launch = jobs_left_to_launch - 1
    if node_of(flow, name) then launch_group(flow, name, flow.nodes[name]) end
  end
end
