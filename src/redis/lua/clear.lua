#!lua flags=allow-oom
-- SHARED_CLEAR.
--include clock
--include log
--include generations
local identity, token, cache, window_ms, record = unpack(ARGV, 1, 5)

local state = open_state(identity, token)
if state.identity ~= identity then
  reset(state, identity, token)
end
append(state, record, identity, token) -- first, because it may reset
if cache == '' then
  state.base, state.window_end = token, now + window_ms
else
  save_generation(cache, token, now + window_ms)
end
state.clears = state.clears + 1
save_state(state)
return report(state, 6, cache)
