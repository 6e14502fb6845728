-- Moving queued jobs to another queue, with their bytes and in their order. For handing them back:
--   routes   a set of pair(source, target)
--   origins  for pair(target, class), the source that the class first came from. The class ''
--            stands for all others, and has no source if producers use the target too.

local MOST_ORIGINS = 10000
local jobs_left_to_route = 200
local bytes_left_to_route = 4000000
local noted_routes = {}

local function may_route_more() return jobs_left_to_route > 0 and bytes_left_to_route > 0 end

-- The class that a payload stands for, spelled as Python's class_key does. Nothing if it has none.
local function class_of(raw)
  jobs_left_to_route, bytes_left_to_route = jobs_left_to_route - 1, bytes_left_to_route - #raw
  local ok, job = pcall(cjson.decode, raw)
  if not ok or type(job) ~= 'table' or type(job.class) ~= 'string' then return end
  local arguments = type(job.args) == 'table' and (#job.args == 1 and job.args[1] or job.args)
  local real = type(arguments) == 'table' and arguments['resque.jobclass']
  local name = type(real) == 'string' and real ~= '' and real or job.class
  name = string.lower((string.gsub(name, '^\\', '')))
  if name ~= '' then return name end
end

local function note_route(queue, target, class, is_derived)
  local name = pair(queue, pair(target, class))
  if noted_routes[name] then return end
  noted_routes[name] = true
  local is_new = try('SADD', keys.queues, target) == 1
  call('HSETNX', keys.origins, pair(target, ''), (is_new or is_derived) and queue or '')
  if call('HLEN', keys.origins) < MOST_ORIGINS then
    call('HSETNX', keys.origins, pair(target, class), queue)
  end
  call('SADD', keys.routes, pair(queue, target))
end

-- Where a job of `queue` is about to go. Nothing if that queue's key is of another type.
local function note_target(queue, class, template)
  local target = string.gsub(template, '{queue}', function() return queue end)
  if not is_list(target) then return nil end
  note_route(queue, target, class or '', target ~= template)
  return target
end

-- Moves the first job of `queue` that has this payload. Returns whether it could.
local function reroute(queue, raw, class, template)
  local target = note_target(queue, class, template)
  if not target then return false end
  move(target, 'RPUSH', raw)
  call('LREM', keys.queue(queue), 1, raw)
  return true
end

local function targets_by_class(rules)
  local targets = {}
  for _, rule in ipairs(rules) do targets[rule.class] = rule.target end
  return targets
end
