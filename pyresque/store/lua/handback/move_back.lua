-- Moves queued jobs to the head of another queue: all of them, or none if one has shifted.
--
-- args:
--   moves[queue, index, digest, home]  newest first; the index counts from the tail
-- reply:
--   is_done

local MARK, taken = 'pyresque: removed', {}
bypass_maxmemory()
for _, job in ipairs(args.moves) do
  call('LLEN', keys.queue(job.home)) -- A key of the wrong type must fail before the first write.
  job.raw = call('LINDEX', keys.queue(job.queue), job.index)
  if not job.raw or redis.sha1hex(job.raw) ~= job.digest then return false end
end
for _, job in ipairs(args.moves) do
  move(job.home, 'LPUSH', job.raw)
  call('LSET', keys.queue(job.queue), job.index, MARK)
  taken[job.queue] = (taken[job.queue] or 0) + 1
end
for queue, count in pairs(taken) do call('LREM', keys.queue(queue), -count, MARK) end
return true
