#!lua flags=allow-oom
-- SHARED_INVALIDATE. It must work when Redis is full: windows expire, and the log has a bound.
-- KEYS: the log and the state if there are records, then the entries to erase.
-- ARGV: identity, token, the count of entries, a window for each, then the records.
--include clock
--include entry
--include log
local identity, token, erased = ARGV[1], ARGV[2], tonumber(ARGV[3])

for i = 1, erased do
  write_entry(KEYS[#KEYS - erased + i], blank_entry(now + ARGV[3 + i]), '')
end
if #KEYS > erased then
  local state = open_state(identity, token)
  for i = 4 + erased, #ARGV do
    append(state, ARGV[i], identity, token)
  end
  save_state(state)
end
return 0
