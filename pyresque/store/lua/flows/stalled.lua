-- The flows in which nothing has ended for a while, unless another process has just asked. They do
-- not count as stalled again until that time has passed once more.
--
-- args:
--   seconds:number
-- reply:
--   flows
--   searched_at         their score, until they change

bypass_maxmemory()
local flows = call('ZRANGEBYSCORE', keys.flows, '-inf', now - args.seconds * 1000, 'LIMIT', 0, 5000)
if #flows == 0 or call('EXISTS', keys.launching) == 1
  or not call('SET', keys.flows_searched, '', 'EX', math.ceil(args.seconds / 2), 'NX') then
  return {flows = {}}
end
for _, id in ipairs(flows) do call('ZADD', keys.flows, digits(now), id) end
return {flows = flows, searched_at = digits(now)}
