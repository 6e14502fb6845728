-- ARGV: a count, that many spellings of the item, then timestamps.
local last, removed = 1 + ARGV[1], 0
for at = last + 1, #ARGV do
  local key = ns .. 'delayed:' .. ARGV[at]
  for spelling = 2, last do removed = removed + (try('LREM', key, 0, ARGV[spelling]) or 0) end
  if call('EXISTS', key) == 0 then call('ZREM', ns .. 'delayed_queue_schedule', ARGV[at]) end
end
return removed
