-- Each cache that was cleared has a field in the state: its generation and its window's end.
local GENERATION_LAYOUT = '<c8I8'

local function save_generation(cache, generation, window_end)
  local stored = struct.pack(GENERATION_LAYOUT, generation, window_end)
  redis.call('HSET', STATE, 'cache:' .. cache, stored)
end

-- The state, then a generation and a window for each cache named from ARGV[first] on.
local function report(state, first)
  local reply = {state.epoch, state.sequence, state.base, state.clears}
  for i = first, #ARGV do
    local stored = redis.call('HGET', STATE, 'cache:' .. ARGV[i])
    local generation, window_end = string.rep('\0', 8), 0
    if stored and #stored == struct.size(GENERATION_LAYOUT) then
      generation, window_end = struct.unpack(GENERATION_LAYOUT, stored)
    elseif stored then -- damaged, but it must not read as "never cleared"
      generation = redis.sha1hex(stored):sub(1, 8)
    end
    reply[#reply + 1] = generation
    reply[#reply + 1] = math.max(window_end - now, state.window_end - now, 0)
  end
  return reply
end
