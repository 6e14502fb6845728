-- use: status
local token, number, status_key, value = unpack(ARGV)
if call('HEXISTS', own .. 'held:' .. token, number) == 0 then return end
local old = read_status(status_key)
if old then
  write_status(status_key, old, RUNNING, value)
elseif call('HEXISTS', own .. 'fresh:' .. token, number) == 1 then
  call('HSET', own .. 'fresh:' .. token, number, pair(value, status_key))
end
