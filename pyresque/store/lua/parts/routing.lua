-- Passing jobs on to another queue, with their bytes and in their order.

-- The class that a payload stands for, spelled as Python's class_key does. Nothing if it has none.
local function class_of(raw)
  local ok, job = pcall(cjson.decode, raw)
  if not ok or type(job) ~= 'table' or type(job.class) ~= 'string' then return end
  local args = type(job.args) == 'table' and (job.args[1] or job.args)
  local real = type(args) == 'table' and args['resque.jobclass']
  local name = type(real) == 'string' and real ~= '' and real or job.class
  return string.lower((string.gsub(name, '^\\', '')))
end

local function move_head(queue, raw, template)
  local target = string.gsub(template, '{queue}', (string.gsub(queue, '%%', '%%%%')))
  call('RPUSH', ns .. 'queue:' .. target, raw)
  call('LPOP', ns .. 'queue:' .. queue)
  try('SADD', ns .. 'queues', target)
  call('SADD', own .. 'routes', pair(queue, target)) -- for handing them back
end
