-- use: waiting
-- Remove records from one stretch of `failed`, queueing the payload given for each, if any.
-- ARGV: first, last, then a digest, a queue and a payload for each record.
-- A record goes by its content, as its index changes when another operator removes one.
local key, first, MARK = ns .. 'failed', tonumber(ARGV[1]), 'pyresque: removed'
local wanted, taken = {}, {}
for at = #ARGV - 2, 3, -3 do wanted[ARGV[at]] = {at, wanted[ARGV[at]]} end
allow_when_full()
for i, record in ipairs(call('LRANGE', key, first, ARGV[2])) do
  local digest = redis.sha1hex(record)
  if wanted[digest] then
    local at = wanted[digest][1]
    local queue, raw = ARGV[at + 1], ARGV[at + 2]
    wanted[digest] = wanted[digest][2]
    if queue == '' or try('LLEN', ns .. 'queue:' .. queue) then
      if queue ~= '' then
        push(queue, raw)
        update_status(select(2, job_keys(identify(raw))), WAITING, 'null')
      end
      call('LSET', key, first + i - 1, MARK)
      taken[#taken + 1] = digest
    end
  end
end
if #taken > 0 then call('LREM', key, first < call('LLEN', key) / 2 and #taken or -#taken, MARK) end
return taken
