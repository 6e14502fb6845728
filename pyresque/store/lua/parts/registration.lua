local function unregister(worker)
  try('SREM', ns .. 'workers', worker)
  call('DEL', ns .. 'worker:' .. worker, ns .. 'worker:' .. worker .. ':started',
    ns .. 'stat:processed:' .. worker, ns .. 'stat:failed:' .. worker)
end
