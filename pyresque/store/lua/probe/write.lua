-- Writes short-lived keys, for the caller to look for outside a script.
--
-- args:
--   names[]
-- reply:
--   refusal             why the server did not take them, if so

try('DEL', NO_KEY) -- This is `bypass_maxmemory`, except that a replica may refuse it.
for _, name in ipairs(args.names) do
  if not try('SET', name, '', 'EX', 60) then break end
end
return warning
