-- Reads a status. If its job has not ended, `finish` will push to the wake-up list when it does.
--
-- args:
--   status_key
-- reply:
--   status

local status = read_string(args.status_key)
if status and not has_ended(status) then ask_for_wakeup(args.status_key) end
return status
