-- Keeps attempts, and drops those that are then past a bound.
--
-- args:
--   most_of_a_job:number
--   most_in_all:number
--   kept_for            seconds after a job's last attempt
--   attempts[id, ended, json]

local length
for _, attempt in ipairs(args.attempts) do
  local key = keys.attempts(attempt.id)
  length = call('RPUSH', keys.attempt_log, attempt.ended .. ' ' .. attempt.id)
  if call('RPUSH', key, attempt.ended .. ' ' .. attempt.json) > args.most_of_a_job then call('LPOP', key) end
  call('EXPIRE', key, args.kept_for)
end
for _ = args.most_in_all + 1, length do drop_oldest_attempt() end
call('EXPIRE', keys.attempt_log, args.kept_for)
