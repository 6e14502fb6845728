-- Reads a page of a wait list.
--
-- args:
--   limit
--   index:number        of its first entry
--   direction:number    1, or -1 toward the head
-- reply:
--   entries

return (read_some('LRANGE', keys.wait_list(args.limit), args.index, 500, args.direction))
