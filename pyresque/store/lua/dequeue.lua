-- use: waiting
-- Remove the given payloads from one stretch of a queue.
-- ARGV: queue, first, last, 1 to leave their statuses as failed and not delete them, payloads.
local key, first = ns .. 'queue:' .. ARGV[1], tonumber(ARGV[2])
local unwanted, removed = {}, 0
local MARK = 'pyresque: removed'
for at = 5, #ARGV do unwanted[ARGV[at]] = true end
allow_when_full()
for i, raw in ipairs(call('LRANGE', key, first, ARGV[3])) do
  if unwanted[raw] then
    call('LSET', key, first + i - 1, MARK)
    if ARGV[4] == '1' then
      mark_cancelled(raw)
    else
      call('DEL', (select(2, job_keys(identify(raw)))))
    end
    removed = removed + 1
  end
end
if removed > 0 then -- LREM walks the list, so start from the nearer end
  call('LREM', key, first < call('LLEN', key) / 2 and removed or -removed, MARK)
end
return removed
