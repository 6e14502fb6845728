-- use: settling
-- Record a job of a runner or a worker that is gone. ARGV: token, worker id, then its outcome.
local token, worker, number = unpack(ARGV, 1, 3)
local gone = own .. 'gone:' .. token
allow_when_full()
-- A later life may have the same worker id, and then its keys are not ours to touch.
if call('HGET', own .. 'owners', worker) ~= token then worker = '' end
local place, data = settle(token, worker, 3)
if not place then return 0 end
if call('EXISTS', gone) == 1 then call('HSET', gone, number, pair(place, data)) end
if worker ~= '' then call('DEL', ns .. 'worker:' .. worker) end
return 1
