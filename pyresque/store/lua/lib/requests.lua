-- PHP's requests are carried out in their order. Any process may read the first, and the script that
-- does its work also removes it, so it happens once whoever else tries or dies.

local KEEP_ANSWER = 60

-- PHP sends nothing longer. The start of such an entry is enough to refuse it.
local function cut_request(raw) return #raw > 33 * 1024 * 1024 and string.sub(raw, 1, 1000) or raw end

local function is_first_request(digest)
  local first = try('LINDEX', keys.requests, 0)
  return first and redis.sha1hex(cut_request(first)) == digest
end

local function answer(id, fields)
  delete(keys.answer(id))
  call('RPUSH', keys.answer(id), cjson.encode(fields))
  call('EXPIRE', keys.answer(id), KEEP_ANSWER)
end
