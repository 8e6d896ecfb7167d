"""The Lua scripts. A script does not roll back, so each checks everything before it writes anything."""

_PERMITTED = """
local function permit(key, ...)
  for _, command in ipairs({...}) do
    if not redis.acl_check_cmd(command[1], key, unpack(command, 2)) then
      error({err = 'NOPERM this user may not run ' .. command[1]})
    end
  end
end
"""

# KEYS: the record, [the lease].  ARGV: the token, the lengths of the next four lists, and then the fields
# that must be absent, those that must exist, field-value pairs to match, fields to drop, pairs to put.
_SWAP = """
local key, at = KEYS[1], 6
if KEYS[2] and redis.call('GET', KEYS[2]) ~= ARGV[1] then return 0 end
for wanted = 0, 1 do
  for _ = 1, ARGV[2 + wanted] do
    if redis.call('HEXISTS', key, ARGV[at]) ~= wanted then return 0 end
    at = at + 1
  end
end
for _ = 1, ARGV[4] do
  if redis.call('HGET', key, ARGV[at]) ~= ARGV[at + 1] then return 0 end
  at = at + 2
end
permit(key, {'HDEL', 'f'}, {'HSET', 'f', 'v'})
for _ = 1, ARGV[5] do
  redis.call('HDEL', key, ARGV[at])
  at = at + 1
end
for field = at, #ARGV, 2 do redis.call('HSET', key, ARGV[field], ARGV[field + 1]) end
return 1
"""
SWAP = "#!lua" + _PERMITTED + _SWAP
SWAP_EVEN_IF_FULL = "#!lua flags=allow-oom" + _PERMITTED + _SWAP

SURVEY = """#!lua flags=no-writes
return {redis.call('HKEYS', KEYS[1]), redis.call('HMGET', KEYS[1], unpack(ARGV))}
"""

# KEYS: the lease, the guard.  ARGV: the token, milliseconds, the guard's field and value.
ACQUIRE = """#!lua flags=allow-oom
if redis.call('HGET', KEYS[2], ARGV[3]) ~= ARGV[4] then return 0 end
return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) and 1 or 0
"""

RENEW = """#!lua flags=allow-oom
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
"""

# KEYS: a key.  ARGV: milliseconds, a command and its arguments. No crash can come between the two.
BEGIN_EXPIRING = f"""#!lua{_PERMITTED}
permit(KEYS[1], {{'PEXPIRE', '1'}})
redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3))
return redis.call('PEXPIRE', KEYS[1], ARGV[1])
"""

# KEYS: the lease, the directory, the staged hash and sorted set, and their final keys.
# ARGV: the token, the sizes that were staged, the directory's entry or ''. To amend the sorted set in place of
# replacing it, also the entry and the size that must be stored, and member-score pairs.
PUBLISH = f"""#!lua flags=allow-oom{_PERMITTED}
permit(KEYS[2], {{'HDEL', 'f'}}, {{'HSET', 'f', 'v'}}, {{'UNLINK'}}, {{'PERSIST'}}, {{'RENAME', KEYS[2]}})
permit(KEYS[6], {{'ZADD', '1', 'm'}}, {{'ZREM', 'm'}})
local entry, amends = redis.call('HGET', KEYS[2], KEYS[5]), ARGV[5]
local may = redis.call('GET', KEYS[1]) == ARGV[1]
  and (not amends or (entry == ARGV[5] and redis.call('ZCARD', KEYS[6]) == ARGV[6] + 0))
if not may or redis.call('HLEN', KEYS[3]) ~= ARGV[2] + 0 or redis.call('ZCARD', KEYS[4]) ~= ARGV[3] + 0 then
  redis.call('UNLINK', KEYS[3], KEYS[4])
  return may and -1 or 0
end
redis.call('UNLINK', KEYS[5])
if not amends then redis.call('UNLINK', KEYS[6]) end
for staged = 3, 4 do
  if ARGV[staged - 1] ~= '0' then
    redis.call('RENAME', KEYS[staged], KEYS[staged + 2])
    redis.call('PERSIST', KEYS[staged + 2])
  end
end
for at = 7, #ARGV, 2 do
  if ARGV[at + 1] == '0' then redis.call('ZREM', KEYS[6], ARGV[at])
  else redis.call('ZADD', KEYS[6], ARGV[at + 1], ARGV[at]) end
end
if ARGV[4] ~= '' then redis.call('HSET', KEYS[2], KEYS[5], ARGV[4]) else redis.call('HDEL', KEYS[2], KEYS[5]) end
return 1
"""
