-- Delete the given keys of pyresque's own. Replies with nothing if any could still hold a job,
-- as when a worker or a producer has been at work since they were emptied.
if call('EXISTS', own .. 'leases', own .. 'waiting', own .. 'routes') > 0 then return false end
local line = own .. 'line:'
for _, key in ipairs(ARGV) do
  if string.sub(key, 1, #line) == line and call('EXISTS', key) == 1 then return false end
end
return call('UNLINK', nothing, unpack(ARGV))
