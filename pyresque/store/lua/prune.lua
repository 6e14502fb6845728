-- use: settling registration
-- Unregister a dead PHP worker, and record the job that `worker:WID` showed.
local worker, shown, payload, failure = unpack(ARGV)
allow_when_full()
if call('SISMEMBER', ns .. 'workers', worker) == 0
  or call('HEXISTS', own .. 'owners', worker) == 1
  or (call('GET', ns .. 'worker:' .. worker) or '') ~= shown then
  return 0
end
if failure ~= '' then
  local pid_key, status_key = job_keys(identify(payload))
  local state = state_of(read_status(status_key))
  if state ~= FAILED and state ~= COMPLETE then -- or else its child outlived it and finished
    call('RPUSH', ns .. 'failed', failure)
    call('DEL', pid_key)
    update_status(status_key, FAILED, 'null')
    count('failed', '', '1')
    count('processed', '', '1')
  end
end
unregister(worker)
return 1
