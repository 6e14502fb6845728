-- Moves jobs from a queue to their shares, up to the first that the caller has not read.
--
-- args:
--   queue
--   jobs[digest, share, limit, hold]  with no share if the job is to stay; `limit` is its first, or ''
-- reply:
--   has_more

local queue, key, read = args.queue, keys.queue(args.queue), {}
delete(keys.sorting(queue))
local ahead, shares, is_joined = jobs_ahead(queue, Format.MOST_SORTED), {}, {}
if #ahead == Format.MOST_SORTED then return false end
for _, one in ipairs(args.jobs) do read[one.digest] = one end
local is_cancel_open = call('EXISTS', keys.any_cancel) == 1

-- A limit expects a job at the head once it keeps room for it, and a cancel may have searched the share.
local function must_stay(job, one)
  return one.share == '' or one.limit ~= '' and reservation_of(job, one.limit) or reservation_of(job, one.hold)
    or is_cancel_open and is_being_cancelled(job)
end

set_aside(queue, ahead, function()
  local turn = last_turn(queue)
  for _, raw in ipairs(read_some('LRANGE', key, 0, #args.jobs)) do
    local job = job_of(queue, raw)
    local one = read[digest_of(job)]
    if not one then break end
    if must_stay(job, one) then
      if #ahead >= Format.MOST_DEALT / 2 then break end -- So that jobs can still be dealt.
      ahead[#ahead + 1] = raw
    else
      block(job, one.share, 'RPUSH')
      if not is_joined[one.share] then shares[#shares + 1], is_joined[one.share] = one.share, true end
    end
    call('LPOP', key)
  end
  for i, share in ipairs(shares) do
    call('ZADD', keys.turns(queue), 'NX', digits(turn + i), share)
    call('HDEL', keys.limit(share), 'rules', 'checking') -- A worker without turns then unblocks them.
    recount_share(share, queue)
  end
end)
if #shares == 0 then return false end
call('SET', keys.any_turns, '1')
local has_more = call('LLEN', key) > #ahead
deal(queue, 1)
return has_more
