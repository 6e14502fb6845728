-- Fair turns. While a queue has a backlog, its jobs are sorted into shares, each with a wait list,
-- and are dealt back to the head of the queue in turn. It then has these keys:
--   turns         its shares, the one whose turn is next first
--   ahead         the jobs that were dealt, or put at its head in another way, counted by `mark_of`.
--                 Only these may be claimed. Those behind them are yet to be sorted.
--   turn_counts   for all such queues: how many jobs their shares hold
--
-- No claimed job is ever put in a share, so workers cannot change the order by racing each other.

local function is_share(limit) return string.sub(limit, 1, 5) == 'fair:' end

local function takes_turns(queue) return try('HEXISTS', keys.turn_counts, queue) == 1 end

-- A unique job's payload may be replaced while it waits, but its id stays.
local function mark_of(raw)
  local id = identify(raw)
  return id ~= '' and id or redis.sha1hex(raw)
end

local function mark_ahead(queue, ...)
  for _, raw in ipairs({...}) do try('HINCRBY', keys.ahead(queue), mark_of(raw), '1') end
end

-- The payloads of up to `most` jobs that are ahead. Marks may be stale, as PHP takes jobs too.
local function jobs_ahead(queue, most)
  local payloads, seen = {}, {}
  while #payloads < most do
    local raw = call('LINDEX', keys.queue(queue), digits(#payloads))
    local mark = raw and mark_of(raw)
    if not raw or (seen[mark] or 0) >= tonumber(call('HGET', keys.ahead(queue), mark) or 0) then break end
    payloads[#payloads + 1], seen[mark] = raw, (seen[mark] or 0) + 1
  end
  return payloads
end

-- For a fetch. Returns how many jobs it may claim.
local function use_turns(queue, most)
  local payloads = jobs_ahead(queue, most)
  for _, raw in ipairs(payloads) do
    local mark = mark_of(raw)
    if call('HINCRBY', keys.ahead(queue), mark, '-1') == 0 then call('HDEL', keys.ahead(queue), mark) end
  end
  return #payloads
end

-- Takes all the jobs that are `ahead` off the queue while `work` changes its head. It may add to them.
local function set_aside(queue, ahead, work)
  delete(keys.ahead(queue))
  call('LTRIM', keys.queue(queue), digits(#ahead), '-1')
  local ok, problem = pcall(work)
  local reversed = {}
  for i = 1, #ahead do reversed[i] = ahead[#ahead + 1 - i] end
  if #ahead > 0 then move(queue, 'LPUSH', unpack(reversed)) end
  if not ok then error(problem) end
end

local function last_turn(queue) return tonumber(call('ZRANGE', keys.turns(queue), '-1', '-1', 'WITHSCORES')[2] or 0) end

local function end_turns(queue)
  delete(keys.turns(queue), keys.ahead(queue))
  call('HDEL', keys.turn_counts, queue)
  if call('EXISTS', keys.turn_counts) == 0 then delete(keys.any_turns) end
end

-- After any change to a share's wait list. An empty share is deleted, and the last ends the turns.
local function recount_share(share, queue)
  local its_queue, counted = unpack(call('HMGET', keys.limit(share), 'queue', 'counted'))
  local length = try('LLEN', keys.wait_list(share)) or 0
  queue = queue or its_queue
  if queue then call('HINCRBY', keys.turn_counts, queue, digits(length - (counted or 0))) end
  if length > 0 then
    call('HSET', keys.limit(share), 'counted', digits(length))
    call('ZADD', keys.limits, '+inf', share)
    return
  end
  delete(keys.limit(share), keys.reservations(share))
  call('ZREM', keys.limits, share)
  if not queue then return end
  call('ZREM', keys.turns(queue), share)
  if call('EXISTS', keys.turns(queue)) == 0 then end_turns(queue) end
end

-- Puts up to `most` jobs at the head of the queue: one of each share, and then the next of each.
local function deal_rounds(queue, most)
  local shares, turn = call('ZRANGE', keys.turns(queue), '0', digits(most - 1)), last_turn(queue)
  local jobs, taken, bytes = {}, {}, 0
  repeat
    local before = #jobs
    for _, share in ipairs(shares) do
      if #jobs == most or bytes > MOST_STEP_BYTES then break end
      local entry = try('LINDEX', keys.wait_list(share), digits(taken[share] or 0))
      if entry then
        jobs[#jobs + 1], taken[share], bytes = blocked_job(entry), (taken[share] or 0) + 1, bytes + #entry
        call('ZADD', keys.turns(queue), digits(turn + #jobs), share)
      end
    end
  until #jobs == before
  for i = #jobs, 1, -1 do unblock(jobs[i]) end
  for _, share in ipairs(shares) do
    if taken[share] then call('LTRIM', keys.wait_list(share), digits(taken[share]), '-1') end
    recount_share(share, queue)
  end
  if #shares == 0 then end_turns(queue) end
end

-- Deals jobs until `most` are ahead.
local function deal(queue, most)
  local ahead = jobs_ahead(queue, most)
  if #ahead < most then set_aside(queue, ahead, function() deal_rounds(queue, most - #ahead) end) end
end

-- The jobs in shares are among the blocked ones in Redis, but nothing holds them up. 0.2.0 unblocks
-- them without counting, hence the minimum.
local function count_in_shares(queue)
  local count = tonumber(call('HGET', keys.turn_counts, queue) or 0)
  return math.max(math.min(count, tonumber(call('HGET', keys.blocked_counts, queue) or 0)), 0)
end

local function count_queued(queue) return queue_length(queue) + count_in_shares(queue) end
