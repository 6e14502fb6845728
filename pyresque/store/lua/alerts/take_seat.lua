-- Takes or renews the lowest seat that the holder can have, and frees any other that it had.
--
-- args:
--   holder
--   seconds
--   seats[]             their keys
-- reply:
--   seat                from 0, or false

local taken = false
bypass_maxmemory()
for i, seat in ipairs(args.seats) do
  local holder = call('GET', seat)
  if not taken and (not holder or holder == args.holder) then
    call('SET', seat, args.holder, 'EX', args.seconds)
    taken = i - 1
  elseif holder == args.holder then
    delete(seat)
  end
end
return taken
