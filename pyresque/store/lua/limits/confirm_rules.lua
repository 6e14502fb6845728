-- A worker has checked a wait list against its own locks and rates.
--
-- args:
--   limit
--   rules
--   count               the limit's size under those rules, or '' if they do not have it
--   period

local key = keys.limit(args.limit)
if call('EXISTS', key) == 0 then return end
bypass_maxmemory()
if args.count ~= '' then call('HSET', key, 'count', args.count, 'period', args.period) end
if call('EXISTS', keys.wait_list(args.limit)) == 0 then
  call('HDEL', key, 'rules')
elseif call('HGET', key, 'checking') == args.rules and not fits_rules(args.limit, args.rules) then
  local earlier = string.sub(call('HGET', key, 'rules') or '', -1000)
  call('HSET', key, 'rules', earlier .. rules_mark(args.limit, args.rules))
end
advance(args.limit)
