-- Begin a worker's life. ARGV: token, worker id, lease in ms, date, then the fields of `life:`.
local token, worker, lease, started = unpack(ARGV, 1, 4)
allow_when_full()
if call('EXISTS', own .. 'gone:' .. token) == 1 then return end
call('ZADD', own .. 'leases', now + lease, token)
call('HSET', own .. 'life:' .. token, 'worker', worker, 'lease', lease, 'state', 'starting')
for at = 5, #ARGV, 2 do call('HSET', own .. 'life:' .. token, ARGV[at], ARGV[at + 1]) end
call('HSET', own .. 'owners', worker, token)
try('SADD', ns .. 'workers', worker)
call('SET', ns .. 'worker:' .. worker .. ':started', started)
