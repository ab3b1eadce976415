#!lua flags=allow-oom
-- SHARED_WITNESS. `at_least` is negative for a read. Returns the count, and 1 if it is intact.
local FORMAT = '1'
local LAYOUT = '<c1c8I8'
local key = KEYS[1]
local identity, at_least = ARGV[1], tonumber(ARGV[2])

local stored = redis.pcall('GET', key)
local format, writer, clears
if type(stored) == 'string' and #stored == struct.size(LAYOUT) then
  format, writer, clears = struct.unpack(LAYOUT, stored)
end
if format ~= FORMAT then
  writer, clears = nil, 0
end
if at_least >= 0 then
  redis.call('SET', key, struct.pack(LAYOUT, FORMAT, identity, math.max(clears, at_least)))
end
return {clears, writer == identity and 1 or 0}
