-- A job's followers share its run, and get its ending: the older jobs of its debounce window, and its
-- deferred twins if it is unique. They are kept under the token `debounced` in its payload.

local MOST_FOLLOWERS = 5000
local KEEP_FOLLOWERS = 30 * DAY

local function has_most_followers(job) return call('HLEN', keys.followers(job.debounced)) >= MOST_FOLLOWERS end

local function follower(id, status_key)
  return {id = id, status_key = status_key, pid_key = NO_KEY, state = JobState.SCHEDULED}
end

local function take_followers(token)
  local fields, followers = call('HGETALL', keys.followers(token)), {}
  delete(keys.followers(token), keys.followed(token))
  call('ZREM', keys.flows, token)
  for i = 1, #fields, 2 do followers[#followers + 1] = follower(fields[i], fields[i + 1]) end
  return followers
end

local function follow(newest, job)
  local token = newest.debounced
  call('SET', keys.followed(token), pair(newest.id, newest.status_key), 'EX', KEEP_FOLLOWERS)
  call('ZADD', keys.flows, digits(now), token) -- PHP can take the newest unseen, as it can a flow's jobs.
  if job.status_key == NO_KEY or job.id == newest.id then return end
  call('HSET', keys.followers(token), job.id, job.status_key)
  call('EXPIRE', keys.followers(token), KEEP_FOLLOWERS)
  call('SET', keys.following(job.id), token, 'EX', KEEP_FOLLOWERS)
  keep_outside_queue(job)
end

-- For `finish`.
local function end_followers(job, verdict)
  local followers = take_followers(job.debounced)
  local reason = (verdict ~= Verdict.DONE or job.reason)
    and 'It shared the run of job ' .. job.id .. '.' .. (job.reason and ' ' .. job.reason or '')
  for _, one in ipairs(followers) do
    one.queue, one.raw, one.result, one.reason, one.replies = job.queue, '', job.result, reason, job.replies
    one.has_secret = job.has_secret
    delete(keys.following(one.id))
    call('SREM', keys.statuses_outside_queue, one.status_key)
  end
  finish(followers, verdict)
end

-- The newest is nowhere. It may have returned a flow. If a PHP worker ran it, its status tells how
-- that went.
local function end_abandoned_followers(token)
  local id, status_key = unpair(read_string(keys.followed(token)) or '0:')
  if has_running_flow(id) then return call('ZADD', keys.flows, digits(now), token) end
  local status, job = read_string(status_key ~= '' and status_key or NO_KEY), {id = id, queue = '', debounced = token}
  if state_of(status) == State.COMPLETE then
    job.result = result_in(status)
  elseif not has_ended(status) then
    job.reason = 'The newer job whose run it was to share has vanished.'
  end
  end_followers(job, state_of(status) == State.COMPLETE and Verdict.DONE or Verdict.FAILED)
end
