-- use: registration
-- End a worker's life, once it holds nothing.
local token, worker = unpack(ARGV)
if call('HLEN', own .. 'held:' .. token) > 1 then return end
call('DEL', own .. 'held:' .. token, own .. 'fresh:' .. token, own .. 'life:' .. token,
  own .. 'orders:' .. token)
call('ZREM', own .. 'leases', token)
if (call('HGET', own .. 'owners', worker) or token) == token then
  call('HDEL', own .. 'owners', worker)
  unregister(worker)
end
