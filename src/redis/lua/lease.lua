#!lua
-- SHARED_LEASE. Returns what is left of the window, or nil to refuse.
--include clock
--include entry
local key = KEYS[1]
local version, token, tag, identity, lease_ms, keep_value = unpack(ARGV)

local entry = read_entry(key)
if entry.version ~= NONE and entry.version ~= version then
  return nil
end
local keeps = keep_value == '1' and entry.tag == tag and entry.identity == identity and
    entry.kept_until > now
if not keeps then
  entry = blank_entry(entry.window_end)
end
entry.version, entry.tag, entry.identity = token, tag, identity
entry.leased_at, entry.lease_end = now, now + lease_ms
write_entry(key, entry, not keeps and '')
return math.max(entry.window_end - now, 0)
