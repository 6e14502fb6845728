-- Reads a stretch of `failed`. It goes record by record, as each may hold a payload of any size.
--
-- args:
--   first:number
--   most:number
--   most_bytes:number
-- reply:
--   records
--   warning

local records, bytes = {}, 0
while #records < args.most and bytes < args.most_bytes do
  local record = try('LINDEX', keys.failed, args.first + #records)
  if not record then break end
  records[#records + 1], bytes = record, bytes + #record
end
return {records = records, warning = warning}
