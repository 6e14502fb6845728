-- Deletes those keys of `write.lua` that the caller could not reach.
--
-- args:
--   names[]
-- reply:
--   count

return delete(unpack(args.names))
