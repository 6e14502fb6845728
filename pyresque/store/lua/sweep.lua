-- use: status
-- Put the notes of finished jobs onto statuses that have turned up since. Replies 1 for "again".
local BATCH = 500
local old_notes, new_notes = own .. 'late:old', own .. 'late:new'
local oldest_kept = time[1] - LATE_WINDOW / 1000
allow_when_full()

-- Every new note is looked at now. Of the old, the oldest are: under a light load, that is all.
-- However many workers ask, one look every 50 ms will do, unless notes are piling up.
local head = call('LINDEX', old_notes, BATCH - 1)
local is_piling = head and tonumber(string.sub(head, 1, 10)) < oldest_kept
local notes = {}
if is_piling or ARGV[1] == '1' or call('SET', own .. 'late:swept', '', 'NX', 'PX', 50) then
  notes = call('LRANGE', old_notes, 0, BATCH - 1)
end
local olds = #notes
for i, note in ipairs(call('LRANGE', new_notes, 0, BATCH - 1)) do notes[olds + i] = note end
if #notes == 0 then return 0 end

local keys, kept_old, kept_new = {}, {}, {}
for i, note in ipairs(notes) do keys[i] = unpair(string.sub(note, 12)) end
for i, status in ipairs(call('MGET', unpack(keys))) do
  local note = notes[i]
  if state_of(status) == WAITING then
    write_status(keys[i], status, string.sub(note, 11, 11), select(2, unpair(string.sub(note, 12))))
  elseif not status and tonumber(string.sub(note, 1, 10)) >= oldest_kept then
    local kept = i <= olds and kept_old or kept_new
    kept[#kept + 1] = note
  end
end

if #kept_old < olds then
  call('LTRIM', old_notes, olds, -1)
  for i = #kept_old, 1, -1 do call('LPUSH', old_notes, kept_old[i]) end
end
call('LTRIM', new_notes, #notes - olds, -1)
if #kept_new > 0 then call('RPUSH', old_notes, unpack(kept_new)) end
call('EXPIRE', old_notes, 3600)
return (is_piling or #notes - olds == BATCH) and 1 or 0
