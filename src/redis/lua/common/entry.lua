-- An entry's header, which entry_format.c also reads. Lua has no 64-bit integers, so versions, tags
-- and identities are strings of 8 bytes. Nothing here reads a value.
local MAGIC = '\245\1'
local LAYOUT = '<c2c8c8c8I6I6I6I6I6'
local FIELDS_SIZE = 56
local WORDS = '<' .. string.rep('I4', FIELDS_SIZE / 4)
local NONE = string.rep('\0', 8)
local LARGE = 2 ^ 20
local FOREVER = 2 ^ 48 - 1

local function checksum(fields)
  local words, sum = {struct.unpack(WORDS, fields)}, 0
  for i = 1, FIELDS_SIZE / 4 do
    sum = sum + words[i] * (2 * i - 1)
  end
  return struct.pack('<I4', sum % 2 ^ 32)
end

local function blank_entry(window_end)
  return {version = NONE, tag = NONE, identity = NONE, leased_at = 0, lease_end = 0,
          window_end = window_end, born = 0, kept_until = 0}
end

local function read_entry(key)
  local header = redis.pcall('GETRANGE', key, 0, FIELDS_SIZE + 3)
  if type(header) ~= 'string' or header:sub(1, 2) ~= MAGIC or #header <= FIELDS_SIZE or
      header:sub(FIELDS_SIZE + 1) ~= checksum(header) then
    return blank_entry(0)
  end
  local entry = {}
  entry.magic, entry.version, entry.tag, entry.identity, entry.leased_at, entry.lease_end,
      entry.window_end, entry.born, entry.kept_until = struct.unpack(LAYOUT, header)
  if entry.lease_end <= now and entry.kept_until <= now then
    return blank_entry(entry.window_end)
  end
  return entry
end

-- The entry, if `token` holds its lease.
local function read_leased_entry(key, token)
  local entry = read_entry(key)
  return entry.version == token and entry.lease_end > now and entry
end

-- Frees a large or foreign value in the background. Other keys are simply overwritten, because a
-- cluster refuses to write a key that the same script has removed while its slot migrates.
local function unlink_if_large(key)
  local size = redis.pcall('STRLEN', key)
  if type(size) ~= 'number' or size > LARGE then
    redis.call('UNLINK', key)
  end
end

-- `content` is '' for no value, or a body after room for the header: joining the two here would
-- copy a large value twice more. With nil, the body that is there stays.
local function write_entry(key, entry, content)
  local expiry = math.max(entry.lease_end, entry.window_end, entry.kept_until)
  if expiry <= now then
    redis.call('UNLINK', key)
    return
  end
  local fields = struct.pack(LAYOUT, MAGIC, entry.version, entry.tag, entry.identity,
                             entry.leased_at, entry.lease_end, entry.window_end, entry.born,
                             entry.kept_until)
  local header = fields .. checksum(fields)
  if content then
    unlink_if_large(key)
    redis.call('SET', key, content == '' and header or content)
  end
  if content ~= '' then
    redis.call('SETRANGE', key, 0, header)
  end
  if expiry < FOREVER then
    redis.call('PEXPIREAT', key, decimal(expiry))
  end
end
