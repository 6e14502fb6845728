-- use: gates
local token, number, gate = unpack(ARGV)
if call('ZREM', own .. 'users:' .. gate, pair(token, number)) == 1 then advance(gate) end
