-- Deletes some of the oldest records of `failed`, for as long as it is too long.
--
-- args:
--   max_count:number
-- reply:
--   records
--   warning

local MOST_RECORDS = 200
local records, bytes = {}, 0
bypass_maxmemory()
local excess = (try('LLEN', keys.failed) or 0) - args.max_count
while #records < math.min(excess, MOST_RECORDS) and bytes < MOST_STEP_BYTES do
  records[#records + 1] = call('LPOP', keys.failed)
  bytes = bytes + #records[#records]
end
return {records = records, warning = warning}
