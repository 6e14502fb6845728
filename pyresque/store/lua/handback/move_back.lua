-- Moves queued jobs to the head of another queue: all of them, or none if one has shifted.
--
-- args:
--   moves[queue, index, digest, home]  newest first; the index counts from the tail
-- reply:
--   is_done

local MARK, taken = 'pyresque: removed', {}
allow_when_full()
for _, move in ipairs(args.moves) do
  call('LLEN', keys.queue(move.home)) -- A key of the wrong type must fail before the first write.
  move.raw = call('LINDEX', keys.queue(move.queue), move.index)
  if not move.raw or redis.sha1hex(move.raw) ~= move.digest then return false end
end
for _, move in ipairs(args.moves) do
  push(move.home, 'LPUSH', move.raw)
  call('LSET', keys.queue(move.queue), move.index, MARK)
  taken[move.queue] = (taken[move.queue] or 0) + 1
end
for queue, count in pairs(taken) do call('LREM', keys.queue(queue), -count, MARK) end
return true
