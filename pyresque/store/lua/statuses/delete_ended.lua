-- Deletes those of the given statuses that ended before a time.
--
-- args:
--   before:number       a Unix second
--   status_keys[]
-- reply:
--   count

local count = 0
for _, key in ipairs(args.status_keys) do
  local status = read_string(key)
  if has_ended(status) and tonumber(string.match(status, '"updated"%s*:%s*(%d+)') or 0) < args.before then
    count = count + delete(key)
  end
end
return count
