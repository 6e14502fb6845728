-- Adds runs to the present step of each period. A tally is Python's Tally, as a JSON array.
--
-- args:
--   most_names:number
--   periods[step, count]
--   queues[field, tally]   the total, and then each name
--   classes[field, tally]
--   both[field, tally]

local LONGEST_WAIT = 8

local function sum(stored, tally)
  local a, b = cjson.decode(stored), cjson.decode(tally)
  for i = 1, LONGEST_WAIT - 1 do a[i] = a[i] + b[i] end
  a[LONGEST_WAIT] = math.max(a[LONGEST_WAIT], b[LONGEST_WAIT])
  return cjson.encode(a)
end

local function drop_quietest(key)
  local fields, names, runs = call('HGETALL', key), {}, {}
  for i = 1, #fields, 2 do
    if fields[i] ~= 'total' then
      local tally = cjson.decode(fields[i + 1])
      names[#names + 1], runs[fields[i]] = fields[i], tally[1] + tally[2] + tally[3] + tally[4]
    end
  end
  table.sort(names, function(a, b) return runs[a] > runs[b] end)
  call('HDEL', key, unpack(names, args.most_names + 1))
end

local function add(key, rows)
  local fields, values = {}, {}
  for i, row in ipairs(rows) do fields[i] = row.field end
  for i, stored in ipairs(call('HMGET', key, unpack(fields))) do
    values[2 * i - 1], values[2 * i] = fields[i], stored and sum(stored, rows[i].tally) or rows[i].tally
  end
  local has_new_names = call('HSET', key, unpack(values)) > 0
  if has_new_names and call('HLEN', key) > args.most_names + 1 then drop_quietest(key) end
end

for _, period in ipairs(args.periods) do
  local start = digits(time[1] - time[1] % period.step)
  for by, rows in pairs({queue = args.queues, class = args.classes, both = args.both}) do
    local name = by .. ':' .. period.step .. ':' .. start
    add(keys.trend(name), rows)
    call('EXPIRE', keys.trend(name), digits(period.step * period.count))
  end
end
