#!lua flags=allow-oom
-- SHARED_RENEW. Returns nil to refuse.
--include clock
--include entry
local key = KEYS[1]
local token, lease_ms = unpack(ARGV)

local entry = read_leased_entry(key, token)
if not entry then
  return nil
end
entry.lease_end = now + lease_ms
write_entry(key, entry)
return 0
