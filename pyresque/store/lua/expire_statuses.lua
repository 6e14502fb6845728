-- use: status
-- Delete those of the given statuses that ended before ARGV[1].
local deleted = 0
for at = 2, #ARGV do
  local status = read_status(ARGV[at])
  local state = state_of(status)
  if (state == FAILED or state == COMPLETE)
    and tonumber(string.match(status, '"updated"%s*:%s*(%d+)') or 0) < tonumber(ARGV[1]) then
    deleted = deleted + call('DEL', ARGV[at])
  end
end
return deleted
