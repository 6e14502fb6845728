-- Empty a queue in one step. discard.lua then drops its jobs and their statuses bit by bit.
local queue, bin, forget = ARGV[1], own .. 'bin:' .. ARGV[2], ARGV[3] == '1'
local size = call('LLEN', ns .. 'queue:' .. queue)
allow_when_full()
if size > 0 then
  call('RENAME', ns .. 'queue:' .. queue, bin)
  call('EXPIRE', bin, 3600)
end
if forget then call('SREM', ns .. 'queues', queue) end
return size
