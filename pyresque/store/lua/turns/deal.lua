-- Sent just ahead of a fetch, this deals the jobs that it will claim from the first of its queues
-- that takes turns. One more stays in the list, as runners take an empty list to mean no work.
--
-- args:
--   want:number
--   queues[]
-- reply:
--   ahead               how many jobs may now be claimed; nothing if none of the queues takes turns

local most = math.min(args.want + 1, Format.MOST_DEALT)
bypass_maxmemory()
for _, queue in ipairs(args.queues) do
  if takes_turns(queue) and is_list(queue) and not is_paused(queue) then
    deal(queue, most)
    return takes_turns(queue) and #jobs_ahead(queue, most) or false
  end
end
return false
