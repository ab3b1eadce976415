#!lua flags=allow-oom
-- SHARED_SYNC. `vouched_clears` is negative if nobody vouches. Returns nil to refuse.
--include clock
--include log
--include generations
local identity, token, repair, vouched_clears = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])

local state = open_state(identity, token)
if state.identity ~= identity then
  if repair ~= '1' then
    return nil
  elseif vouched_clears >= 0 and state.clears >= vouched_clears then
    begin_epoch(state, identity)
  else
    state.clears = math.max(state.clears, vouched_clears)
    reset(state, identity, token)
  end
end
return report(state, 5)
