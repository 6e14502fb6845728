-- use: status
-- ARGV: a queue, a count, that many payloads, then the status keys of the tracked ones.
local queue, last = ARGV[1], 2 + ARGV[2]
call('SADD', ns .. 'queues', queue)
call('RPUSH', ns .. 'queue:' .. queue, unpack(ARGV, 3, last))
for at = last + 1, #ARGV do write_status(ARGV[at], false, WAITING, 'null') end
