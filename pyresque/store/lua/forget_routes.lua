-- Forget the routes, and those of the queues in ARGV that are empty.
allow_when_full()
for _, queue in ipairs(ARGV) do
  if call('EXISTS', ns .. 'queue:' .. queue) == 0 then try('SREM', ns .. 'queues', queue) end
end
call('DEL', own .. 'routes', own .. 'origins')
