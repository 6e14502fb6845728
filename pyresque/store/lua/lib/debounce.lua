-- Jobs with one key that arrive close together run once. The newest waits as a scheduled job, with
-- the token of its window in its payload, and the others are its followers.

-- The payload ends with its token, then `"}}`.
local function with_token(job, token)
  return job_of(job.queue, string.sub(job.raw, 1, -#token - 4) .. token .. '"}}')
end

-- running -> scheduled, or a follower of the job that is. `window` is in ms.
local function debounce(job, digest, window)
  local key = keys.debounce(digest)
  local member, first = unpack(call('HMGET', key, 'member', 'first'))
  local due = member and call('ZSCORE', keys.scheduled, member)
  local waiting = due and scheduled_job(member)
  local arrived = job.queue_time and math.floor(job.queue_time * 1000) or now
  if not waiting or math.abs(arrived - first) > window or has_most_followers(waiting) then
    call('HSET', key, 'first', digits(arrived))
    call('EXPIRE', key, math.ceil(window / 1000) + 60)
    call('HSET', key, 'member', schedule(job, now + window))
    return
  end
  local followers, newest, older = take_followers(job.debounced), waiting, job
  -- A job can arrive after a newer one, if it was delayed or its worker was slower.
  if (time_asked(job) or 0) >= (time_asked(waiting) or 0) then
    newest, older = with_token(job, waiting.debounced), waiting
    call('HSET', key, 'member', schedule(newest, due))
    call('ZREM', keys.scheduled, member)
  end
  followers[#followers + 1] = older
  for _, one in ipairs(followers) do afterwards(function() follow(newest, one) end) end
end
