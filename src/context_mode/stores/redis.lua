-- Every call of RedisStore is one run of this script, so it is atomic and takes one
-- round trip.
--
-- Keys, after the prefix:
--   format              the format version
--   conversation:<id>   hash: generation and user,
--                       owner:<name> and expires:<name> for each lease,
--                       and snapshot:<start>:<kind> for each snapshot
--   log:<id>            list of events
--   records:<id>        list of records
--   all, user:<user>    the indexes: sorted sets of ids, by the time of the last append
--   notes:<user>        hash: version and count, and for each note note:<key>,
--                       order:<key>, source:<key> and key:<order>
--   snapshots:<user>    hash: data:<number>:<kind> and sources:<number>:<kind> for each
--                       snapshot across conversations
--
-- A Redis that is out of memory refuses only a script's first write, so no call is left
-- half done.
--
-- Something optional (a user, a note's source) travels as '' if it is absent, and
-- otherwise with '=' in front.

local FORMAT = 1
local NO_USER = ''
local MICROSECONDS = 1000000 -- in a second

-- The ids of an index that each new conversation checks for expiry. More would keep the
-- indexes tidier, and make creating a conversation slower.
local PRUNE_SAMPLE = 4


-- Arguments: the call's name, the prefix and the retention, and then the call's own.

local arguments_taken = 0

local function take()
  arguments_taken = arguments_taken + 1
  return ARGV[arguments_taken]
end

local function take_number()
  return tonumber(take())
end

local call_name = take()
local prefix = take()
local retention = take_number() -- in seconds, or nil


-- Keys

local format_key = prefix .. 'format'
local index_of_all = prefix .. 'all'

local function key(kind, name)
  return prefix .. kind .. ':' .. name
end

local function keys_of(id)
  return key('conversation', id), key('log', id), key('records', id)
end

local function indexes_of(user)
  if user == NO_USER then
    return {index_of_all}
  end
  return {index_of_all, key('user', user)}
end

local stored_format = redis.call('GET', format_key)
if stored_format and stored_format ~= tostring(FORMAT) then
  return redis.error_reply('FORMAT ' .. stored_format .. ' ' .. FORMAT)
end


-- Time and expiry

-- Lua would write a large number with an exponent.
local function integer_text(number)
  return string.format('%.0f', number)
end

-- The server's clock in microseconds, so that clients need not agree on the time.
local time = redis.call('TIME')
local now = time[1] * MICROSECONDS + time[2]

-- When what this call writes will expire, in milliseconds, or nil for never.
local deadline = nil
if retention then
  deadline = integer_text((now + retention * MICROSECONDS) / 1000)
end

local function retain(name)
  if deadline then
    redis.call('PEXPIREAT', name, deadline)
  else
    redis.call('PERSIST', name)
  end
end

local function add_to_index(index, id)
  local existed = redis.call('EXISTS', index) == 1
  redis.call('ZADD', index, integer_text(now), id)
  if deadline and existed then
    -- An index must outlive all that it lists, whatever retention each was given.
    redis.call('PEXPIREAT', index, deadline, 'GT')
  else
    retain(index)
  end
end

-- Marks a conversation as the latest updated, and renews its retention.
local function touch(id, user)
  for _, name in ipairs({keys_of(id)}) do
    retain(name)
  end
  for _, index in ipairs(indexes_of(user)) do
    add_to_index(index, id)
  end
  retain(key('notes', user))
end


-- Conversations

-- Returns a conversation's generation and user, which are false if there is none.
local function look_up(id)
  local fields = redis.call('HMGET', key('conversation', id), 'generation', 'user')
  return fields[1], fields[2]
end

-- Wraps a call whose arguments start with a handle. For a conversation that was
-- deleted, it does nothing and answers nil.
local function with_handle(act)
  return function()
    local id = take()
    local wanted_generation = take()
    local generation, user = look_up(id)
    if generation ~= wanted_generation then
      return nil
    end
    return act(id, user)
  end
end

-- Clears out a few of the ids that expired conversations have left in an index.
local function prune(index)
  for _, id in ipairs(redis.call('ZRANDMEMBER', index, PRUNE_SAMPLE)) do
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

-- Returns a list's items from `start` on, with commas between. One string is far
-- quicker for the client to read than a list of thousands.
local function comma_separated(list, start)
  return table.concat(redis.call('LRANGE', list, start, -1), ',')
end


-- Notes
--
-- A version starts with an era, a token that lasts until a note is erased. Once a note
-- has been added in that era, ':', the order of the last one, ':' and another token
-- follow.

-- Tells whether there was such a note.
local function drop_note(notes, name)
  local order = redis.call('HGET', notes, 'order:' .. name)
  if not order then
    return false
  end
  redis.call(
    'HDEL', notes, 'note:' .. name, 'order:' .. name, 'source:' .. name, 'key:' .. order
  )
  return true
end

-- Returns the note's order, and whether it has replaced another.
local function put_note(notes, name, source, body)
  -- This write comes first, so that a Redis that is out of memory refuses it.
  local order = integer_text(redis.call('HINCRBY', notes, 'count', 1))
  local has_replaced = drop_note(notes, name)
  redis.call(
    'HSET', notes,
    'order:' .. name, order,
    'source:' .. name, source,
    'note:' .. name, body,
    'key:' .. order, name
  )
  return order, has_replaced
end

-- Takes a new token, the keys to drop and the notes to put. A count leads each list.
local function change_notes(user)
  local notes = key('notes', user)
  local token = take()
  local has_erased = false
  local last_order = nil

  for _ = 1, take_number() do
    local name = take()
    has_erased = drop_note(notes, name) or has_erased
  end
  for _ = 1, take_number() do
    local name = take()
    local source = take()
    local body = take()
    local order, has_replaced = put_note(notes, name, source, body)
    last_order = order
    has_erased = has_erased or has_replaced
  end
  if not (has_erased or last_order) then
    return
  end

  local version = token
  local old_version = redis.call('HGET', notes, 'version')
  if old_version and not has_erased then
    version = old_version:match('^%x*')
  end
  if last_order then
    version = version .. ':' .. last_order .. ':' .. token
  end
  redis.call('HSET', notes, 'version', version)
  redis.call('SET', format_key, FORMAT)
end

-- Picks from the answer to HGETALL the values of one kind of field, by the note's key.
local function note_values(fields_and_values, kind)
  local values = {}
  for i = 1, #fields_and_values, 2 do
    local field = fields_and_values[i]
    if field:sub(1, #kind) == kind then
      local name = field:sub(#kind + 1)
      values[name] = fields_and_values[i + 1]
    end
  end
  return values
end

local function notes_oldest_first(notes)
  local fields_and_values = redis.call('HGETALL', notes)
  local orders = note_values(fields_and_values, 'order:')
  local bodies = note_values(fields_and_values, 'note:')

  local names = {}
  for name in pairs(orders) do
    names[#names + 1] = name
  end
  table.sort(names, function(one, other)
    return tonumber(orders[one]) < tonumber(orders[other])
  end)

  local sorted_bodies = {}
  for i, name in ipairs(names) do
    sorted_bodies[i] = bodies[name]
  end
  return sorted_bodies
end


-- Snapshots

local function snapshot_field(start, kind)
  return 'snapshot:' .. integer_text(start) .. ':' .. kind
end

local function snapshot_starts(conversation, wanted_kind)
  local starts = {}
  for _, field in ipairs(redis.call('HKEYS', conversation)) do
    local start, kind = field:match('^snapshot:(%d+):(.*)$')
    if kind == wanted_kind then
      starts[#starts + 1] = tonumber(start)
    end
  end
  table.sort(starts)
  return starts
end

local function drop_snapshots(id)
  local conversation = key('conversation', id)
  for _, field in ipairs(redis.call('HKEYS', conversation)) do
    if field:match('^snapshot:') then
      redis.call('HDEL', conversation, field)
    end
  end
end


-- Snapshots across conversations. Their sources are generations, joined by commas.

local function numbered_field(name, number, kind)
  return name .. ':' .. integer_text(number) .. ':' .. kind
end

local function count_user_snapshots(snapshots, kind)
  local count = 0
  while redis.call('HEXISTS', snapshots, numbered_field('data', count, kind)) == 1 do
    count = count + 1
  end
  return count
end

local function drop_user_snapshots(snapshots, kind, first)
  for number = first, count_user_snapshots(snapshots, kind) - 1 do
    local data = numbered_field('data', number, kind)
    redis.call('HDEL', snapshots, data, numbered_field('sources', number, kind))
  end
end

-- Drops a user's snapshots from the first that holds this conversation.
local function drop_derived_snapshots(id, user)
  local generation = look_up(id)
  local snapshots = key('snapshots', user)
  for _, field in ipairs(redis.call('HKEYS', snapshots)) do
    local number, kind = field:match('^sources:(%d+):(.*)$')
    local sources = number and redis.call('HGET', snapshots, field)
    if sources and sources:find(generation, 1, true) then
      drop_user_snapshots(snapshots, kind, tonumber(number))
    end
  end
end


-- The calls, one for each method of RedisStore

local calls = {}

function calls.find()
  local id = take()
  local generation, user = look_up(id)
  if not generation then
    return nil
  end
  return {generation, user}
end

function calls.open()
  local id = take()
  local known_generation, known_user = look_up(id)
  if known_generation then
    return {known_generation, known_user}
  end

  local generation = take()
  local user = take()
  redis.call('SET', format_key, FORMAT)
  -- An eviction may have left parts of an earlier conversation with this id.
  redis.call('UNLINK', keys_of(id))
  redis.call('HSET', key('conversation', id), 'generation', generation, 'user', user)
  for _, index in ipairs(indexes_of(user)) do
    prune(index)
  end
  touch(id, user)
  return {generation, user}
end

function calls.conversations()
  local wanted_user = take()
  local index = index_of_all
  if wanted_user ~= NO_USER then
    index = key('user', wanted_user)
  end

  local ids_and_times = redis.call('ZRANGE', index, 0, -1, 'REV', 'WITHSCORES')
  local rows = {}
  for i = 1, #ids_and_times, 2 do
    local id = ids_and_times[i]
    local updated = ids_and_times[i + 1]
    local generation, user = look_up(id)
    if generation and (wanted_user == NO_USER or user == wanted_user) then
      local length = redis.call('LLEN', key('log', id))
      rows[#rows + 1] = {id, user, updated, length}
    end
  end
  return rows
end

function calls.conversations_version()
  local index = key('user', take())
  local without = take()

  -- The conversation that expires first is the one that was updated first.
  local expired = 0
  while true do
    local oldest = redis.call('ZRANGE', index, expired, expired)[1]
    if not oldest or look_up(oldest) then
      break
    end
    expired = expired + 1
  end

  local count = redis.call('ZCARD', index)
  if redis.call('ZSCORE', index, without) then
    count = count - 1
  end
  local latest = redis.call('ZRANGE', index, 0, 1, 'REV', 'WITHSCORES')
  local updated = latest[2]
  if latest[1] == without then
    updated = latest[4]
  end
  return count .. ':' .. expired .. ':' .. (updated or '')
end

calls.read = with_handle(function(id)
  local log = key('log', id)
  local start = take()
  return {redis.call('LLEN', log), comma_separated(log, start)}
end)

calls.read_event = with_handle(function(id)
  return redis.call('LINDEX', key('log', id), take())
end)

-- Takes the events to append, led by their count, and then the changes to notes.
local function add(id, user)
  for _ = 1, take_number() do
    local event = take()
    redis.call('RPUSH', key('log', id), event)
  end
  if user ~= NO_USER then
    change_notes(user)
  end
  touch(id, user)
end

-- Wraps a write whose handle is followed by the length that the log must have. It
-- answers 0 if another writer came first.
local function at_length(write)
  return with_handle(function(id, user)
    if redis.call('LLEN', key('log', id)) ~= take_number() then
      return 0
    end
    write(id, user)
    return 1
  end)
end

calls.append = at_length(add)

calls.rewrite = at_length(function(id, user)
  local log = key('log', id)
  for _ = 1, take_number() do
    local position = take()
    local event = take()
    redis.call('LSET', log, position, event)
  end
  add(id, user)
  drop_snapshots(id)
  drop_derived_snapshots(id, user)
end)

function calls.notes()
  local user = take()
  local known_version = take()
  local version_of_none = take()
  local notes = key('notes', user)
  local version = redis.call('HGET', notes, 'version') or version_of_none
  if version == known_version then
    return {version, ''}
  end
  return {version, table.concat(notes_oldest_first(notes), ',')}
end

function calls.notes_since()
  local notes = key('notes', take())
  local known_version = take()
  local version_of_none = take()
  local version = redis.call('HGET', notes, 'version') or version_of_none
  if version == known_version then
    return {version, ''}
  end
  local known_era, first = known_version:match('^(%x+):(%d+):')
  local era, last = version:match('^(%x+):(%d+):')
  if not era or era ~= known_era or tonumber(first) > tonumber(last) then
    return nil
  end

  local bodies = {}
  for order = tonumber(first), tonumber(last) do
    local name = redis.call('HGET', notes, 'key:' .. integer_text(order))
    bodies[#bodies + 1] = redis.call('HGET', notes, 'note:' .. name)
  end
  return {version, table.concat(bodies, ',')}
end

function calls.put_notes()
  local user = take()
  change_notes(user)
  retain(key('notes', user))
end

calls.add_record = with_handle(function(id)
  local record = take()
  local max_records = take_number()
  local records = key('records', id)
  redis.call('RPUSH', records, record)
  redis.call('LTRIM', records, -max_records, -1)
  -- A record does not renew the retention. It expires with its conversation.
  local expires = redis.call('PEXPIRETIME', key('conversation', id))
  if expires > 0 then
    redis.call('PEXPIREAT', records, integer_text(expires))
  end
  return 1
end)

calls.records = with_handle(function(id)
  return comma_separated(key('records', id), 0)
end)

calls.snapshots = with_handle(function(id)
  local kind = take()
  local conversation = key('conversation', id)
  local snapshots = {}
  for i, start in ipairs(snapshot_starts(conversation, kind)) do
    snapshots[i] = redis.call('HGET', conversation, snapshot_field(start, kind))
  end
  return snapshots
end)

calls.put_snapshot = with_handle(function(id)
  local kind = take()
  local new_start = take_number()
  local new_end = take_number()
  local data = take()
  local conversation = key('conversation', id)
  redis.call('HSET', conversation, snapshot_field(new_start, kind), data)
  for _, start in ipairs(snapshot_starts(conversation, kind)) do
    if new_start < start and start < new_end then
      redis.call('HDEL', conversation, snapshot_field(start, kind))
    end
  end
  return 1
end)

function calls.user_snapshots()
  local snapshots = key('snapshots', take())
  local kind = take()
  local found = {}
  for i = 1, count_user_snapshots(snapshots, kind) do
    found[i] = redis.call('HGET', snapshots, numbered_field('data', i - 1, kind))
  end
  return found
end

function calls.put_user_snapshot()
  local snapshots = key('snapshots', take())
  local kind = take()
  local number = take_number()
  local data = take()
  if count_user_snapshots(snapshots, kind) ~= take_number() then
    return 0
  end

  local generations = {}
  local expiries = {}
  for i = 1, take_number() do
    local id = take()
    generations[i] = take()
    local length = take_number()
    local stored_length = redis.call('LLEN', key('log', id))
    if look_up(id) ~= generations[i] or stored_length ~= length then
      return 0
    end
    expiries[i] = redis.call('PEXPIRETIME', key('conversation', id))
  end

  drop_user_snapshots(snapshots, kind, number)
  redis.call(
    'HSET', snapshots,
    numbered_field('data', number, kind), data,
    numbered_field('sources', number, kind), table.concat(generations, ',')
  )
  -- They hold words of their sources, so they must not outlast any.
  for _, expires in ipairs(expiries) do
    if expires > 0 then
      redis.call('PEXPIREAT', snapshots, integer_text(expires), 'LT')
    end
  end
  return 1
end

calls.lease = with_handle(function(id)
  local name = take()
  local owner = take()
  local seconds = take_number()
  local conversation = key('conversation', id)
  local owner_field = 'owner:' .. name
  local expires_field = 'expires:' .. name

  local held = redis.call('HMGET', conversation, owner_field, expires_field)
  local holder, held_until = unpack(held)
  if holder and holder ~= owner and tonumber(held_until) > now then
    return 0
  end
  local expires = integer_text(now + seconds * MICROSECONDS)
  redis.call('HSET', conversation, owner_field, owner, expires_field, expires)
  return 1
end)

calls.release = with_handle(function(id)
  local name = take()
  local owner = take()
  local conversation = key('conversation', id)
  if redis.call('HGET', conversation, 'owner:' .. name) == owner then
    redis.call('HDEL', conversation, 'owner:' .. name, 'expires:' .. name)
  end
end)

calls.delete = with_handle(function(id, user)
  local notes_version = take()
  drop_derived_snapshots(id, user)
  purge(id, user)
  local notes = key('notes', user)
  local sources = note_values(redis.call('HGETALL', notes), 'source:')
  for name, source in pairs(sources) do
    if source == '=' .. id then
      drop_note(notes, name)
      redis.call('HSET', notes, 'version', notes_version)
    end
  end
end)

function calls.delete_user()
  local user = take()
  local index = key('user', user)
  for _, id in ipairs(redis.call('ZRANGE', index, 0, -1)) do
    local generation, owner = look_up(id)
    -- An id that has expired may be someone else's by now.
    if not generation or owner == user then
      purge(id, user)
    end
  end
  redis.call('UNLINK', index, key('notes', user), key('snapshots', user))
end

return calls[call_name]()
