-- The first few requests. Whoever reads them goes on to the last, so nobody else need be woken.
--
-- reply:
--   requests
--   count               of all that wait

delete(keys.doorbell)
local requests = read_some('LRANGE', keys.requests, 0, 50)
for i, raw in ipairs(requests) do requests[i] = cut_request(raw) end
return {requests = requests, count = try('LLEN', keys.requests) or 0}
