-- Passing jobs on to another queue, with their bytes and in their order. For handing them back:
--   routes   a set of pair(source, target)
--   origins  for pair(target, class), the source that the class first came from. The class ''
--            stands for all others, and has no source if the target was a queue in its own right.
local MOST_ORIGINS = 10000
local jobs_left, bytes_left = 200, 4000000 -- what one script may look at

local function may_look() return jobs_left > 0 and bytes_left > 0 end

-- The class that a payload stands for, spelled as Python's class_key does. Nothing if it has none.
local function class_of(raw)
  jobs_left, bytes_left = jobs_left - 1, bytes_left - #raw
  local ok, job = pcall(cjson.decode, raw)
  if not ok or type(job) ~= 'table' or type(job.class) ~= 'string' then return end
  local args = type(job.args) == 'table' and (#job.args == 1 and job.args[1] or job.args)
  local real = type(args) == 'table' and args['resque.jobclass']
  local name = type(real) == 'string' and real ~= '' and real or job.class
  name = string.lower((string.gsub(name, '^\\', '')))
  if name ~= '' then return name end
end

local noted = {}
local function note_route(queue, target, class, is_derived)
  local both = pair(queue, pair(target, class))
  if noted[both] then return end
  noted[both] = true
  local is_new = try('SADD', ns .. 'queues', target) == 1
  call('HSETNX', own .. 'origins', pair(target, ''), (is_new or is_derived) and queue or '')
  if call('HLEN', own .. 'origins') < MOST_ORIGINS then
    call('HSETNX', own .. 'origins', pair(target, class), queue)
  end
  call('SADD', own .. 'routes', pair(queue, target))
end

-- Says whether it could: the target's key may be of another type.
local function move_head(queue, raw, class, template)
  local target = string.gsub(template, '{queue}', function() return queue end)
  if not try('LLEN', ns .. 'queue:' .. target) then return false end
  note_route(queue, target, class or '', target ~= template)
  call('RPUSH', ns .. 'queue:' .. target, raw)
  call('LPOP', ns .. 'queue:' .. queue)
  return true
end

-- ARGV from `at` on: a count, that many queues, then a class and a template for each rule.
local function read_rules(at)
  local last, queues, rules = at + ARGV[at], {}, {}
  for i = at + 1, last do queues[i - at] = ARGV[i] end
  for i = last + 1, #ARGV, 2 do rules[ARGV[i]] = ARGV[i + 1] end
  return queues, rules
end
