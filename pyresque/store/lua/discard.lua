-- use: status
local bin, keys = own .. 'bin:' .. ARGV[1], {nothing}
for i, raw in ipairs(call('LRANGE', bin, 0, 999)) do
  keys[i + 1] = select(2, job_keys(identify(raw)))
end
call('DEL', unpack(keys))
call('LTRIM', bin, 1000, -1)
return call('LLEN', bin)
