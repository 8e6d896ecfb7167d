"""The Lua scripts with which Redis does several commands in one step.

Redis does not roll a script back, so each one checks everything before it writes anything. A script with the flag
`allow-oom` also runs on a server that is full. The text of a script is sent with each call, so its comments are here.

No key is given an expiry, because a full server with a `volatile-*` policy would evict it.
"""

# Raises unless the user's ACL allows each command on the key. The commands' arguments are only placeholders.
_REQUIRE_PERMISSION = """
local function require_permission(key, ...)
  for _, command in ipairs({...}) do
    if not redis.acl_check_cmd(command[1], key, unpack(command, 2)) then
      error({err = 'NOPERM this user may not run ' .. command[1]})
    end
  end
end
"""

# A lease's value is its token, a space, and its deadline in milliseconds by the server's clock. Release 0.1.0 stored
# only the token, in a key that expires. The ACL that it documented allows INFO but not TIME.
_LEASE = """
local function now()
  if not redis.acl_check_cmd('TIME') then
    return string.match(redis.call('INFO', 'server'), 'server_time_usec:(%d+)') / 1000
  end
  local time = redis.call('TIME')
  return time[1] * 1000 + time[2] / 1000
end

local function holder_of(lease)
  local value = redis.call('GET', lease)
  local token, deadline = string.match(value or '', '^(%S+) (%d+)$')
  if not deadline then return value end
  return tonumber(deadline) > now() and token
end

local function grant(lease, token, milliseconds)
  redis.call('SET', lease, string.format('%s %.0f', token, now() + milliseconds))
end
"""

# Returns 1 if the record was changed, and 0 if a condition failed.
# KEYS: the record, and the lease if one must be held.
# ARGV: the lease's token; the lengths of the next four lists; the fields that must be absent; the fields that must
#       exist; the field-value pairs that must match; the fields to drop; and last, the field-value pairs to put.
_COMPARE_AND_SET = """
local record = KEYS[1]
local lease = KEYS[2]
local token = ARGV[1]
local absent_count = ARGV[2]
local required_count = ARGV[3]
local expected_count = ARGV[4]
local drop_count = ARGV[5]
local index = 6

if lease and holder_of(lease) ~= token then return 0 end
for _ = 1, absent_count do
  if redis.call('HEXISTS', record, ARGV[index]) == 1 then return 0 end
  index = index + 1
end
for _ = 1, required_count do
  if redis.call('HEXISTS', record, ARGV[index]) == 0 then return 0 end
  index = index + 1
end
for _ = 1, expected_count do
  if redis.call('HGET', record, ARGV[index]) ~= ARGV[index + 1] then return 0 end
  index = index + 2
end
require_permission(record, {'HDEL', 'f'}, {'HSET', 'f', 'v'})

for _ = 1, drop_count do
  redis.call('HDEL', record, ARGV[index])
  index = index + 1
end
for pair = index, #ARGV, 2 do
  redis.call('HSET', record, ARGV[pair], ARGV[pair + 1])
end
return 1
"""
COMPARE_AND_SET = "#!lua" + _REQUIRE_PERMISSION + _LEASE + _COMPARE_AND_SET
COMPARE_AND_SET_EVEN_IF_FULL = "#!lua flags=allow-oom" + _REQUIRE_PERMISSION + _LEASE + _COMPARE_AND_SET

# Returns the names of all of a record's fields, and the values of those that are asked for.
# KEYS: the record.
# ARGV: the fields to read.
GET_WITH_NAMES = """#!lua flags=no-writes
return {redis.call('HKEYS', KEYS[1]), redis.call('HMGET', KEYS[1], unpack(ARGV))}
"""

# Returns 1 if the lease was taken, and else 0.
# KEYS: the lease; the guard's record.
# ARGV: the token; milliseconds; the guard's field; the guard's value.
ACQUIRE = f"""#!lua flags=allow-oom{_LEASE}
local lease, guard_record = unpack(KEYS)
local token, milliseconds, guard_field, guard_value = unpack(ARGV)
if redis.call('HGET', guard_record, guard_field) ~= guard_value then return 0 end
if holder_of(lease) then return 0 end
grant(lease, token, milliseconds)
return 1
"""

# Returns 1 if the lease was still held, and else 0.
# KEYS: the lease.
# ARGV: the token; milliseconds.
RENEW = f"""#!lua flags=allow-oom{_LEASE}
local lease = KEYS[1]
local token, milliseconds = unpack(ARGV)
if holder_of(lease) ~= token then return 0 end
if milliseconds == '0' then return redis.call('UNLINK', lease) end
grant(lease, token, milliseconds)
return 1
"""

# Empties the staging keys and reserves them for one attempt to publish. Returns 0 if the lease is not held, and else 1.
# KEYS: the lease; the staging keys, which are the attempt's id, a hash and a sorted set.
# ARGV: the token; the attempt's id.
BEGIN_STAGING = f"""#!lua flags=allow-oom{_LEASE}
local lease, attempt_key, staged_fields, staged_scores = unpack(KEYS)
local token, attempt = unpack(ARGV)
if holder_of(lease) ~= token then return 0 end
redis.call('UNLINK', staged_fields, staged_scores)
redis.call('SET', attempt_key, attempt)
return 1
"""

# Each of the three scripts that stage does nothing once the attempt's reservation has ended.
# KEYS: the attempt's id; the key to add to.
# ARGV: the attempt's id, and then what is said for each.
_IF_RESERVED = """#!lua
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return end
"""

# Sets scores, and removes the members whose score is 0. `packed` is `Scores` in MessagePack.
_SET_SCORES = """
local function set_scores(key, packed)
  local members, scores = unpack(cmsgpack.unpack(packed))
  local added, removed = {}, {}
  for place, score in ipairs(scores) do
    if score == 0 then
      removed[#removed + 1] = members[place]
    else
      local last = #added
      added[last + 1] = score
      added[last + 2] = members[place]
    end
  end
  if #added > 0 then redis.call('ZADD', key, unpack(added)) end
  if #removed > 0 then redis.call('ZREM', key, unpack(removed)) end
end
"""

# ARGV: scores for `set_scores`.
STAGE_SCORES = _IF_RESERVED + _SET_SCORES + "set_scores(KEYS[2], ARGV[2])"

# ARGV: field-value pairs.
STAGE_FIELDS = _IF_RESERVED + "redis.call('HSET', KEYS[2], unpack(ARGV, 2))"

# Does what `PackedArrays.json` does for each field.
# ARGV: in MessagePack, the prefixes, the fields, and the length of each one's array; the objects of all the arrays.
STAGE_PACKED_FIELDS = f"""{_IF_RESERVED}
local prefixes, fields, lengths = unpack(cmsgpack.unpack(ARGV[2]))
local objects = ARGV[3]
local position = 1
local width = #prefixes
local layout = string.rep('s', width)
local parts = {{'['}}
for place, field in ipairs(fields) do
  local last = 1
  for _ = 1, lengths[place] do
    local values = {{struct.unpack(layout, objects, position)}}
    position = values[width + 1]
    for column = 1, width do
      parts[last + 1] = prefixes[column]
      parts[last + 2] = values[column]
      last = last + 2
    end
    last = last + 1
    parts[last] = '}},'
  end
  parts[last] = '}}]'
  redis.call('HSET', KEYS[2], field, table.concat(parts, '', 1, last))
end
"""

# Deletes the staging keys, unless the attempt's reservation has ended.
# KEYS: the staging keys.
# ARGV: the attempt's id.
DISCARD_STAGED = """#!lua flags=allow-oom
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('UNLINK', unpack(KEYS)) end
"""

# Moves a staged snapshot into place. Returns 1 if it did, 0 if the lease is not held or the base is not what is stored,
# and STAGING_LOST if the staging keys do not hold all that was written to them. It empties them in any case.
# KEYS: the lease; the directory; the staging keys; the snapshot's hash and sorted set.
# ARGV: the token; the attempt's id; the numbers of fields and of scores that were staged; the directory's entry, or ''
#       to remove it. To change only some scores, also: the base's entry; the base's size; scores for `set_scores`.
_PUBLISH = """
local lease, directory, attempt_key, staged_fields, staged_scores, fields, scores = unpack(KEYS)
local token = ARGV[1]
local is_reserved = redis.call('GET', attempt_key) == ARGV[2]
local field_count = tonumber(ARGV[3])
local score_count = tonumber(ARGV[4])
local entry = ARGV[5]
local base_entry = ARGV[6]
local base_size = ARGV[7]
local changed_scores = ARGV[8]

local function discard_staged(outcome)
  if is_reserved then redis.call('UNLINK', staged_fields, staged_scores) end
  return outcome
end

local function move_into_place(staged, key, size)
  if size > 0 then redis.call('RENAME', staged, key) end
end

require_permission(directory, {'HDEL', 'f'}, {'HSET', 'f', 'v'}, {'UNLINK'}, {'RENAME', directory})
require_permission(scores, {'ZADD', '1', 'm'}, {'ZREM', 'm'})
local stored_entry = redis.call('HGET', directory, fields)
if holder_of(lease) ~= token then return discard_staged(0) end
if not is_reserved then return -1 end
if base_entry then
  if stored_entry ~= base_entry then return discard_staged(0) end
  if redis.call('ZCARD', scores) ~= tonumber(base_size) then return discard_staged(0) end
end
if redis.call('HLEN', staged_fields) ~= field_count then return discard_staged(-1) end
if redis.call('ZCARD', staged_scores) ~= score_count then return discard_staged(-1) end

redis.call('UNLINK', fields)
if not base_entry then redis.call('UNLINK', scores) end
move_into_place(staged_fields, fields, field_count)
move_into_place(staged_scores, scores, score_count)
if base_entry then set_scores(scores, changed_scores) end
if entry == '' then
  redis.call('HDEL', directory, fields)
else
  redis.call('HSET', directory, fields, entry)
end
return 1
"""
PUBLISH = "#!lua flags=allow-oom" + _REQUIRE_PERMISSION + _LEASE + _SET_SCORES + _PUBLISH
STAGING_LOST = -1
