-- Notes the parameters of some classes. They outlast the worker, as its failed jobs do.
--
-- args:
--   classes[name, parameters]

bypass_maxmemory()
for _, class in ipairs(args.classes) do call('HSET', keys.parameters, class.name, class.parameters) end
call('EXPIRE', keys.parameters, 400 * DAY)
