-- Leave an order for a worker, which reads it at its next heartbeat.
if call('EXISTS', own .. 'life:' .. ARGV[1]) == 0 then return 0 end
allow_when_full()
call('RPUSH', own .. 'orders:' .. ARGV[1], ARGV[2])
return 1
