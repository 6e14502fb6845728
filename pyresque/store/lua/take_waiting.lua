-- use: waiting
-- Take a retry or a tracked delayed job: to queue it now (ARGV[2] is 1), or to cancel it.
local member = ARGV[1]
local queue, raw = open_member(member)
allow_when_full()
if not call('ZSCORE', own .. 'waiting', member) then return 0 end
if ARGV[2] == '1' then push(queue, raw) end
call('ZREM', own .. 'waiting', member)
unmark_aside(raw)
if ARGV[2] ~= '1' then mark_cancelled(raw) end
return 1
