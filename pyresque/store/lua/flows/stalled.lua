-- The flows in which nothing has ended for a while, unless another process has just asked.
--
-- args:
--   seconds:number
-- reply:
--   flows               each followed by the time of its last change

allow_when_full()
if call('EXISTS', keys.launching) == 1 then return {} end
local flows = call('ZRANGEBYSCORE', keys.flows, '-inf', now - args.seconds * 1000, 'WITHSCORES', 'LIMIT', 0, 5000)
return #flows > 0 and call('SET', keys.flows_searched, '', 'EX', math.ceil(args.seconds / 2), 'NX') and flows or {}
