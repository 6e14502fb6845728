-- Enqueues a recurring job for one tick, once however many schedulers ask.
--
-- args:
--   name
--   tick:number
--   may_overlap:flag
--   queue
--   payload             '' only uses the tick up, as when a hook has vetoed the job
-- reply:
--   result              a TickResult

local key = keys.cron(args.name)
local last, is_removed, restored = unpack(call('HMGET', key, 'last', 'removed', 'restored'))
bypass_maxmemory()
if args.tick <= tonumber(last or 0) then return TickResult.TAKEN end

local result = TickResult.FIRED
if is_removed or args.tick <= tonumber(restored or 0) then
  result = TickResult.TAKEN
elseif not args.may_overlap and has_unfinished_run(key) then
  result = TickResult.OVERLAPS
  call('HINCRBY', key, 'skipped', 1)
elseif args.payload ~= '' then
  start_run(key, job_of(args.queue, args.payload), not args.may_overlap)
end
call('HSET', key, 'last', digits(args.tick))
return result
