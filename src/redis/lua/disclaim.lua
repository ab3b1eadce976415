#!lua flags=allow-oom
-- SHARED_DISCLAIM. A state that has no claims yet has no entries either.
local stored = redis.pcall('HGET', KEYS[1], 'claims')
if type(stored) == 'string' and stored ~= '' then
  redis.call('HSET', KEYS[1], 'claims', '')
end
return 0
