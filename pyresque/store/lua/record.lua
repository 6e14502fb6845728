-- Add a runner's recent history. ARGV: the cap, a count, that many runs, then triples of a
-- class, a counter and an amount.
local KEPT = 30 * 86400
local cap, last = tonumber(ARGV[1]), 2 + ARGV[2]
call('LPUSH', own .. 'history', unpack(ARGV, 3, last))
call('LTRIM', own .. 'history', 0, cap - 1)
call('EXPIRE', own .. 'history', KEPT)
for at = last + 1, #ARGV, 3 do
  local key = own .. 'timings:' .. ARGV[at]
  call('HINCRBY', key, ARGV[at + 1], ARGV[at + 2])
  if ARGV[at] ~= ARGV[at + 3] then
    call('EXPIRE', key, KEPT)
    call('ZADD', own .. 'classes', now, ARGV[at])
  end
end
call('ZREMRANGEBYSCORE', own .. 'classes', '-inf', now - KEPT * 1000)
call('EXPIRE', own .. 'classes', KEPT)
