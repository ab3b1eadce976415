#!lua
-- SHARED_FILL. `keep_ms` counts from the lease, and is negative for ever. Returns nil to refuse.
--include clock
--include entry
local key = KEYS[1]
local token, version, keep_ms, content = unpack(ARGV)

local entry = read_leased_entry(key, token)
if not entry then
  return nil
end
entry.version, entry.lease_end, entry.born = version, 0, entry.leased_at
entry.kept_until = tonumber(keep_ms) < 0 and FOREVER or entry.born + keep_ms
write_entry(key, entry, content)
return 0
