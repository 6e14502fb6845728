-- Reads a page of a wait list, toward its head.
--
-- args:
--   limit
--   index:number        of its first entry
-- reply:
--   entries

return (read_some('LRANGE', keys.wait_list(args.limit), args.index, 500, -1))
