-- A worker is about to check a wait list. `note_rules` removes this mark if the check falls behind.
--
-- args:
--   limit
--   rules

bypass_maxmemory()
if call('EXISTS', keys.limit(args.limit)) == 1 then
  call('HSET', keys.limit(args.limit), 'checking', args.rules)
end
