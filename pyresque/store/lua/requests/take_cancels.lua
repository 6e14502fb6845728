-- Renews the caller's hold on its cancels, and hands it more. One whose holder has died is handed
-- out again, as it does no harm to repeat a cancel.
--
-- args:
--   room:number
--   held[]
-- reply:
--   taken

local held_until = now + 3000
bypass_maxmemory()
for _, cancel in ipairs(args.held) do call('ZADD', keys.requested_cancels, 'XX', held_until, cancel) end
local taken = call('ZRANGEBYSCORE', keys.requested_cancels, '-inf', now, 'LIMIT', 0, args.room)
for _, cancel in ipairs(taken) do
  call('ZADD', keys.requested_cancels, held_until, cancel)
  begin_cancel(select(2, unpair(cancel)))
end
return taken
