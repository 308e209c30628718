-- Every call of RedisStore is one run of this script, so it is atomic and takes one round trip.
--
-- Keys, after the prefix:
--   format               the format version
--   conversation:<id>    hash: generation, user, owner:<name> and expires:<name> for each lease,
--                        and snapshot:<start>:<kind> for each snapshot
--   log:<id>             list of events
--   records:<id>         list of records
--   all, user:<user>     sorted sets of ids, by the time of the last append
--   notes:<user>         hash: version, count, and note:<key>, order:<key> and source:<key> for each note
--
-- A Redis that is out of memory refuses only a script's first write, so no call is left half done.
-- Something optional (a user, a note's source) travels as '' if it is absent, else with '=' in front.

local FORMAT = 1

local position = 0
local function take()
  position = position + 1
  return ARGV[position]
end

local call, prefix, retention = take(), take(), tonumber(take())

local format = redis.call('GET', prefix .. 'format')
if format and format ~= tostring(FORMAT) then
  return redis.error_reply('FORMAT ' .. format .. ' ' .. FORMAT)
end

local function key(kind, name)
  return prefix .. kind .. ':' .. name
end

-- The server's clock in microseconds, so that clients need not agree on the time.
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]

local function whole(number)
  return string.format('%.0f', number)
end

local deadline = retention and whole((now + retention * 1000000) / 1000)

local function retain(name)
  if deadline then
    redis.call('PEXPIREAT', name, deadline)
  else
    redis.call('PERSIST', name)
  end
end

-- An index must outlive all that it lists, whatever retention each was written with.
local function list_in(index, id)
  local existed = redis.call('EXISTS', index) == 1
  redis.call('ZADD', index, whole(now), id)
  if deadline and existed then
    redis.call('PEXPIREAT', index, deadline, 'GT')
  else
    retain(index)
  end
end

local function indexes_of(user)
  return user == '' and {prefix .. 'all'} or {prefix .. 'all', key('user', user)}
end

local function keys_of(id)
  return key('conversation', id), key('log', id), key('records', id)
end

local function touch(id, user)
  for _, name in ipairs({keys_of(id)}) do
    retain(name)
  end
  for _, index in ipairs(indexes_of(user)) do
    list_in(index, id)
  end
  retain(key('notes', user))
end

local function look_up(id)
  local fields = redis.call('HMGET', key('conversation', id), 'generation', 'user')
  return fields[1], fields[2]
end

-- The id and user of the handle that comes next, or nothing if that conversation was deleted.
local function take_handle()
  local id, wanted = take(), take()
  local generation, user = look_up(id)
  if generation == wanted then
    return id, user
  end
end

-- Wraps a call that answers nil for a deleted conversation.
local function with_handle(act)
  return function()
    local id, user = take_handle()
    return id and act(id, user)
  end
end

-- Expired conversations leave their ids in the indexes. Each new one clears out a few.
local function prune(index)
  for _, id in ipairs(redis.call('ZRANDMEMBER', index, 4)) do
    if not look_up(id) then
      redis.call('ZREM', index, id)
    end
  end
end

local function purge(id, user)
  redis.call('UNLINK', keys_of(id))
  for _, index in ipairs(indexes_of(user)) do
    redis.call('ZREM', index, id)
  end
end

local function drop_note(notes, name)
  return redis.call('HDEL', notes, 'note:' .. name, 'order:' .. name, 'source:' .. name)
end

local function change_notes(user)
  local notes, version, changes = key('notes', user), take(), 0
  for _ = 1, tonumber(take()) do
    changes = changes + drop_note(notes, take())
  end
  for _ = 1, tonumber(take()) do
    local name, order = take(), redis.call('HINCRBY', notes, 'count', 1)
    redis.call('HSET', notes, 'order:' .. name, order, 'source:' .. name, take(), 'note:' .. name, take())
    changes = changes + 1
  end
  if changes > 0 then
    redis.call('HSET', notes, 'version', version)
    redis.call('SET', prefix .. 'format', FORMAT)
  end
end

-- Of a user's notes, the fields of one kind, by the note's key.
local function note_fields(flat, kind)
  local found = {}
  for i = 1, #flat, 2 do
    if flat[i]:sub(1, #kind) == kind then
      found[flat[i]:sub(#kind + 1)] = flat[i + 1]
    end
  end
  return found
end

-- One string is far quicker for the client to read than a list of thousands.
local function joined(list, start)
  return table.concat(redis.call('LRANGE', list, start, -1), ',')
end

local calls = {}

function calls.find()
  local generation, user = look_up(take())
  return generation and {generation, user}
end

function calls.open()
  local found = calls.find()
  if found then
    return found
  end
  local id, generation, user = ARGV[position], take(), take()
  redis.call('SET', prefix .. 'format', FORMAT)
  redis.call('UNLINK', keys_of(id))  -- what an eviction may have left of an earlier life
  redis.call('HSET', key('conversation', id), 'generation', generation, 'user', user)
  for _, index in ipairs(indexes_of(user)) do
    prune(index)
  end
  touch(id, user)
  return {generation, user}
end

function calls.conversations()
  local wanted, rows = take(), {}
  local ranked = redis.call('ZRANGE', table.remove(indexes_of(wanted)), 0, -1, 'REV', 'WITHSCORES')
  for i = 1, #ranked, 2 do
    local id = ranked[i]
    local generation, user = look_up(id)
    if generation and (wanted == '' or user == wanted) then
      rows[#rows + 1] = {id, user, ranked[i + 1], redis.call('LLEN', key('log', id))}
    end
  end
  return rows
end

calls.read = with_handle(function(id)
  return {redis.call('LLEN', key('log', id)), joined(key('log', id), take())}
end)

calls.append = with_handle(function(id, user)
  if redis.call('LLEN', key('log', id)) ~= tonumber(take()) then
    return 0
  end
  for _ = 1, tonumber(take()) do
    redis.call('RPUSH', key('log', id), take())
  end
  if user ~= '' then
    change_notes(user)
  end
  touch(id, user)
  return 1
end)

function calls.notes()
  local notes, known, no_notes = key('notes', take()), take(), take()
  local version = redis.call('HGET', notes, 'version') or no_notes
  if version == known then
    return {version, ''}
  end
  local flat, names, bodies = redis.call('HGETALL', notes), {}, {}
  local order, body = note_fields(flat, 'order:'), note_fields(flat, 'note:')
  for name in pairs(order) do
    names[#names + 1] = name
  end
  table.sort(names, function(a, b) return tonumber(order[a]) < tonumber(order[b]) end)
  for i, name in ipairs(names) do
    bodies[i] = body[name]
  end
  return {version, table.concat(bodies, ',')}
end

function calls.put_notes()
  local user = take()
  change_notes(user)
  retain(key('notes', user))
end

calls.add_record = with_handle(function(id)
  local records = key('records', id)
  redis.call('RPUSH', records, take())
  redis.call('LTRIM', records, -tonumber(take()), -1)
  local expires = redis.call('PEXPIRETIME', key('conversation', id))
  if expires > 0 then
    redis.call('PEXPIREAT', records, whole(expires))
  end
  return 1
end)

calls.records = with_handle(function(id)
  return joined(key('records', id), 0)
end)

local function snapshot_field(start, kind)
  return 'snapshot:' .. whole(start) .. ':' .. kind
end

local function snapshot_starts(conversation, kind)
  local starts = {}
  for _, field in ipairs(redis.call('HKEYS', conversation)) do
    local start, its_kind = field:match('^snapshot:(%d+):(.*)$')
    if its_kind == kind then
      starts[#starts + 1] = tonumber(start)
    end
  end
  table.sort(starts)
  return starts
end

calls.snapshots = with_handle(function(id)
  local conversation, kind, found = key('conversation', id), take(), {}
  for i, start in ipairs(snapshot_starts(conversation, kind)) do
    found[i] = redis.call('HGET', conversation, snapshot_field(start, kind))
  end
  return found
end)

calls.put_snapshot = with_handle(function(id)
  local conversation, kind, first, last = key('conversation', id), take(), tonumber(take()), tonumber(take())
  redis.call('HSET', conversation, snapshot_field(first, kind), take())
  for _, start in ipairs(snapshot_starts(conversation, kind)) do
    if start > first and start < last then
      redis.call('HDEL', conversation, snapshot_field(start, kind))
    end
  end
  return 1
end)

calls.lease = with_handle(function(id)
  local conversation, name, owner, seconds = key('conversation', id), take(), take(), tonumber(take())
  local held = redis.call('HMGET', conversation, 'owner:' .. name, 'expires:' .. name)
  if held[1] and held[1] ~= owner and tonumber(held[2]) > now then
    return 0
  end
  redis.call('HSET', conversation, 'owner:' .. name, owner, 'expires:' .. name, whole(now + seconds * 1000000))
  return 1
end)

calls.release = with_handle(function(id)
  local conversation, name, owner = key('conversation', id), take(), take()
  if redis.call('HGET', conversation, 'owner:' .. name) == owner then
    redis.call('HDEL', conversation, 'owner:' .. name, 'expires:' .. name)
  end
end)

calls.delete = with_handle(function(id, user)
  purge(id, user)
  local notes, version = key('notes', user), take()
  for name, source in pairs(note_fields(redis.call('HGETALL', notes), 'source:')) do
    if source == '=' .. id then
      drop_note(notes, name)
      redis.call('HSET', notes, 'version', version)
    end
  end
end)

function calls.delete_user()
  local user = take()
  for _, id in ipairs(redis.call('ZRANGE', key('user', user), 0, -1)) do
    local generation, owner = look_up(id)
    if not generation or owner == user then  -- an id that expired may be someone else's by now
      purge(id, user)
    end
  end
  redis.call('UNLINK', key('user', user), key('notes', user))
end

return calls[call]()
