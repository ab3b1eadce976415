-- Each cache that was cleared has a field in the state: its generation and its window's end.
local GENERATION_LAYOUT = '<c8I8'

local function save_generation(cache, generation, window_end)
  local stored = struct.pack(GENERATION_LAYOUT, generation, window_end)
  redis.call('HSET', STATE, 'cache:' .. cache, stored)
end

-- ARGV has a cache's name and its claim from `first` on. Returns the set of the claims that hold.
local function make_claims(first, cleared)
  local stored, held, kept, holding = redis.call('HGET', STATE, 'claims') or '', {}, {}, {}
  for i = 1, #stored, 8 do
    held[stored:sub(i, i + 7)] = true
  end
  for i = first, #ARGV, 2 do
    local claim = ARGV[i + 1]
    if stored == EVERY_CLAIM or held[claim] or cleared == '' or cleared == ARGV[i] then
      kept[#kept + 1], holding[claim] = claim, true
    end
  end
  if cleared or #stored ~= 8 * #kept then
    redis.call('HSET', STATE, 'claims', table.concat(kept))
  end
  return holding
end

-- The state, then for each cache its generation, its window and whether its claim has lapsed.
local function report(state, first, cleared)
  local reply = {state.epoch, state.sequence, state.base, state.clears}
  local holding = make_claims(first, cleared)
  for i = first, #ARGV, 2 do
    local stored = redis.call('HGET', STATE, 'cache:' .. ARGV[i])
    local generation, window_end = string.rep('\0', 8), 0
    if stored and #stored == struct.size(GENERATION_LAYOUT) then
      generation, window_end = struct.unpack(GENERATION_LAYOUT, stored)
    elseif stored then -- damaged, but it must not read as "never cleared"
      generation = redis.sha1hex(stored):sub(1, 8)
    end
    reply[#reply + 1] = generation
    reply[#reply + 1] = math.max(window_end - now, state.window_end - now, 0)
    reply[#reply + 1] = holding[ARGV[i + 1]] and 0 or 1
  end
  return reply
end
