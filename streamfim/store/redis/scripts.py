"""The Lua scripts with which Redis does several commands in one step.

Redis does not roll a script back, so each one checks everything before it writes anything. A script with the flag
`allow-oom` also runs on a server that is full. The text of a script is sent with each call, so its comments are here.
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

if lease and redis.call('GET', lease) ~= token then return 0 end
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
COMPARE_AND_SET = "#!lua" + _REQUIRE_PERMISSION + _COMPARE_AND_SET
COMPARE_AND_SET_EVEN_IF_FULL = "#!lua flags=allow-oom" + _REQUIRE_PERMISSION + _COMPARE_AND_SET

# Returns the names of all of a record's fields, and the values of those that are asked for.
# KEYS: the record.
# ARGV: the fields to read.
GET_WITH_NAMES = """#!lua flags=no-writes
return {redis.call('HKEYS', KEYS[1]), redis.call('HMGET', KEYS[1], unpack(ARGV))}
"""

# Returns 1 if the lease was taken, and else 0.
# KEYS: the lease; the guard's record.
# ARGV: the token; milliseconds; the guard's field; the guard's value.
ACQUIRE = """#!lua flags=allow-oom
local lease, guard_record = unpack(KEYS)
local token, milliseconds, guard_field, guard_value = unpack(ARGV)
if redis.call('HGET', guard_record, guard_field) ~= guard_value then return 0 end
if not redis.call('SET', lease, token, 'NX', 'PX', milliseconds) then return 0 end
return 1
"""

# Returns 1 if the lease was still held, and else 0.
# KEYS: the lease.
# ARGV: the token; milliseconds.
RENEW = """#!lua flags=allow-oom
local lease = KEYS[1]
local token, milliseconds = unpack(ARGV)
if redis.call('GET', lease) ~= token then return 0 end
return redis.call('PEXPIRE', lease, milliseconds)
"""

# Creates a key and sets its expiry in one step, so that no crash can leave the key there for ever.
# KEYS: the key.
# ARGV: milliseconds; the command that creates the key; that command's arguments.
CREATE_EXPIRING = f"""#!lua{_REQUIRE_PERMISSION}
local key = KEYS[1]
local milliseconds = ARGV[1]
local command = ARGV[2]
require_permission(key, {{'PEXPIRE', '1'}})
redis.call(command, key, unpack(ARGV, 3))
return redis.call('PEXPIRE', key, milliseconds)
"""

# Moves a staged snapshot into place. Returns 1 if it did, 0 if the lease is not held or the base is not what is stored,
# and STAGING_LOST if the staged keys do not hold all that was written to them. The staged keys are gone in any case.
# KEYS: the lease; the directory; the staged hash and sorted set; the snapshot's hash and sorted set.
# ARGV: the token; the numbers of fields and of scores that were staged; the directory's entry, or '' to remove it.
#       To change only some scores, also: the base's entry; the base's size; the member-score pairs.
_PUBLISH = """
local directory, staged_fields, staged_scores, fields, scores = unpack(KEYS, 2)
local field_count = tonumber(ARGV[2])
local score_count = tonumber(ARGV[3])
local entry = ARGV[4]
local base_entry = ARGV[5]
local base_size = ARGV[6]
local first_changed_score = 7

local function discard_staged(outcome)
  redis.call('UNLINK', staged_fields, staged_scores)
  return outcome
end

local function move_into_place(staged, key, size)
  if size == 0 then return end
  redis.call('RENAME', staged, key)
  redis.call('PERSIST', key)
end

require_permission(directory, {'HDEL', 'f'}, {'HSET', 'f', 'v'}, {'UNLINK'}, {'PERSIST'}, {'RENAME', directory})
require_permission(scores, {'ZADD', '1', 'm'}, {'ZREM', 'm'})
local stored_entry = redis.call('HGET', directory, fields)
local holds_lease = redis.call('GET', KEYS[1]) == ARGV[1]
if not holds_lease then return discard_staged(0) end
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
for pair = first_changed_score, #ARGV, 2 do
  local member = ARGV[pair]
  local score = ARGV[pair + 1]
  if score == '0' then
    redis.call('ZREM', scores, member)
  else
    redis.call('ZADD', scores, score, member)
  end
end
if entry == '' then
  redis.call('HDEL', directory, fields)
else
  redis.call('HSET', directory, fields, entry)
end
return 1
"""
PUBLISH = "#!lua flags=allow-oom" + _REQUIRE_PERMISSION + _PUBLISH
STAGING_LOST = -1
