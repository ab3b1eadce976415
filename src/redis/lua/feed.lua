#!lua flags=allow-oom
-- SHARED_FEED. Each feed has a field in the state: a head in this layout, then its checkpoint.
--include clock
--include log
local identity, token, feed, holder = unpack(ARGV, 1, 4)
local lease, epoch, complete = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local offered = ARGV[8]
local LAYOUT = '<I8c8I8I8'

local state = open_state(identity, token)
if state.identity ~= identity then
  return nil
end

local own, checkpoint = {}, ''
local stored = redis.call('HGET', STATE, 'feed:' .. feed)
if stored and #stored >= struct.size(LAYOUT) then
  own.epoch, own.holder, own.lease_end, own.complete = struct.unpack(LAYOUT, stored)
  checkpoint = stored:sub(struct.size(LAYOUT) + 1)
end
-- Another epoch's moments may be on another server's clock, and this one's may have been set back.
if own.epoch ~= state.epoch or own.complete > now then
  own = {holder = string.rep('\0', 8), lease_end = 0, complete = 0}
end

if own.holder == holder and epoch == state.epoch and offered ~= '' then
  checkpoint, own.complete = offered, math.max(own.complete, math.min(complete, now))
end
local held = lease > 0 and (own.holder == holder or own.lease_end <= now)
-- The last leader's moment says nothing of a cache that only the new one's checkpoints cover.
if held and own.holder ~= holder then
  own.complete = 0
end
if held or own.holder == holder then
  redis.call('HSET', STATE, 'feed:' .. feed,
             struct.pack(LAYOUT, state.epoch, held and holder or string.rep('\0', 8), now + lease,
                         own.complete) .. checkpoint)
end
return {held and 1 or 0, state.epoch, now, own.complete, checkpoint}
