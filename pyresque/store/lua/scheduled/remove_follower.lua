-- Ends a debounced job that follows a newer one. That one still runs.
--
-- args:
--   id
--   verdict             cancelled or removed
-- reply:
--   count

local token = read_string(keys.following(args.id))
local status_key = token and call('HGET', keys.followers(token), args.id)
if not status_key then return 0 end
delete(keys.following(args.id))
call('HDEL', keys.followers(token), args.id)
local job = follower(args.id, status_key)
job.queue, job.raw = '', ''
finish({job}, args.verdict)
return 1
