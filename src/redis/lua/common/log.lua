-- The log, a stream whose ids are EPOCH-SEQUENCE, and the state, a hash. Identities and generations
-- are strings of 8 bytes. Records are made and read by record_format.c.
local LOG, STATE = KEYS[1], KEYS[2]
local FORMAT = '1'
local STATE_LAYOUT = '<I8I8I8c8c8I8'
local EVERY_CLAIM = '*'
local MAX_RECORDS = '100000'

local function position(state)
  return decimal(state.epoch) .. '-' .. decimal(state.sequence)
end

local function save_state(state)
  redis.call('HSET', STATE, FORMAT, struct.pack(STATE_LAYOUT, state.epoch, state.sequence,
                                                state.clears, state.identity, state.base,
                                                state.window_end))
end

local function add_record(state, record)
  state.sequence = state.sequence + 1
  return redis.pcall('XADD', LOG, 'MAXLEN', '~', MAX_RECORDS, position(state), FORMAT, record)
end

local function must(reply)
  if type(reply) == 'table' and reply.err then
    error(reply)
  end
end

local function begin_epoch(state, identity)
  state.epoch, state.sequence, state.identity = math.max(now_us, state.epoch + 1), 0, identity
  state.clears = math.max(state.clears, state.epoch)
  redis.call('UNLINK', LOG)
  must(add_record(state, 'S'))
  save_state(state)
end

local function reset(state, identity, token)
  state.base, state.window_end = token, 0
  redis.call('UNLINK', STATE)
  redis.call('HSET', STATE, 'claims', EVERY_CLAIM)
  begin_epoch(state, identity)
end

-- The state, after a reset unless the log ends where the state says.
local function open_state(identity, token)
  local state = {epoch = 0, clears = 0}
  local stored = redis.pcall('HGET', STATE, FORMAT)
  if type(stored) == 'string' and #stored == struct.size(STATE_LAYOUT) then
    state.epoch, state.sequence, state.clears, state.identity, state.base, state.window_end =
        struct.unpack(STATE_LAYOUT, stored)
    local last = redis.pcall('XREVRANGE', LOG, '+', '-', 'COUNT', 1)[1]
    if last and last[1] == position(state) then
      return state
    end
  end
  if state.epoch >= 2 ^ 53 - 1 then -- damaged: no later epoch could be told from it
    state.epoch = 0
  end
  reset(state, identity, token)
  return state
end

-- The caller saves the state. A stream that another program has written to may refuse the id.
local function append(state, record, identity, token)
  if type(add_record(state, record)) ~= 'string' then
    reset(state, identity, token)
    must(add_record(state, record))
  end
end
