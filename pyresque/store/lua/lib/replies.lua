-- Telling those who wait that a job has ended.

local KEEP_REPLY = 60
local KEEP_WAKEUP = 10

-- For `reply=True`. PHP blocks on this list, which may have an unread reply to an earlier job with this id.
local function push_reply(job, record)
  delete(keys.reply(job.id))
  call('RPUSH', keys.reply(job.id), record)
  call('EXPIRE', keys.reply(job.id), KEEP_REPLY)
end

-- For `wait()`, which asks anew well within `KEEP_WAKEUP`.
local function ask_for_wakeup(status_key)
  delete(keys.wakeup(status_key))
  call('SET', keys.awaited(status_key), '', 'EX', KEEP_WAKEUP)
  call('SET', keys.any_awaited, '', 'EX', KEEP_WAKEUP)
end

local function wake_waiters(status_key)
  if call('DEL', keys.awaited(status_key)) == 0 then return end
  call('RPUSH', keys.wakeup(status_key), '')
  call('EXPIRE', keys.wakeup(status_key), KEEP_WAKEUP)
end
