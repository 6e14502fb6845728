-- What the chores need to know: Redis's time, when each next has work, and who has gone silent.
local function first_score(key) return call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] or 'inf' end
allow_when_full() -- a write, so that a Redis which renews no lease answers no survey either
local silent = {}
for i, token in ipairs(call('ZRANGEBYSCORE', own .. 'leases', '-inf', now, 'LIMIT', 0, 100)) do
  silent[i] = {token, call('HGET', own .. 'life:' .. token, 'lease') or '0'}
end
return {
  now, first_score(own .. 'waiting'), first_score(own .. 'gates'),
  call('EXISTS', own .. 'late:new', own .. 'late:old'), silent,
}
