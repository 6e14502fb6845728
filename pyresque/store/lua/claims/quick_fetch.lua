-- The fetch for a run of short jobs that nobody tracks: ends one job, and takes the next unread.
-- `lua/lib/quick_claims.lua` explains such claims. In any other case this changes nothing, and the
-- runner sends `fetch.lua` with the same `seq`.
--
-- args:
--   session
--   worker
--   known_queues        how many queues there were when `*` was expanded, or ''
--   seq
--   status_key          of the job that has completed
--   result              its result, or '' if the runner holds no job
--   old_queue           its queue if its `queue_time` is old, or ''; see LONG_QUEUE
--   queues[]            in the order of priority
-- reply:
--   position            of the new job's queue in `queues`

local quick, has_job = keys.quick_claim(args.session), args.result ~= ''

-- The last fetch took up one number, and another if it claimed a job.
if has_job then
  if tonumber(call('LINDEX', quick, '-1')) ~= args.seq - 2 then return end
elseif tonumber(call('HGET', keys.held(args.session), 'seq')) ~= args.seq - 1 or call('EXISTS', quick) == 1 then
  return
end
if call('EXISTS', keys.any_cancel, keys.expired(args.session), args.status_key) > 0 then return end
if args.known_queues ~= '' and try('SCARD', keys.queues) ~= tonumber(args.known_queues) then return end

for position = 1, #args.queues do
  local queue = args.queues[position]
  local key = keys.queue(queue)
  local length = try('LLEN', key) or 0
  if length > 0 and not is_paused(queue) then
    -- No other command copies a list's entry without showing it to Lua, which would hash each byte.
    if not try('SORT', key, 'BY', 'nosort', 'LIMIT', '0', '1', 'STORE', quick) then return end
    call('RPUSH', quick, queue, args.seq)
    call('LTRIM', key, '1', '-1')
    if not has_job then
      call('HSET', keys.quick_sessions, args.session, args.worker)
      return position
    end
    -- This is all that `finish` does for a job without a status.
    count_processed(args.worker, '1')
    if args.status_key ~= NO_KEY and not (queue == args.old_queue and length > LONG_QUEUE) then
      keep_pending(pending_status(args.status_key, State.COMPLETE, args.result))
    end
    return position
  end
end
