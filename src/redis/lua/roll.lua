#!lua flags=allow-oom
-- SHARED_ROLL. The roll is a sorted set of members, by the moment at which each lapses.
--include clock
local roll, member, life = KEYS[1], ARGV[1], tonumber(ARGV[2])

if type(redis.pcall('ZREMRANGEBYSCORE', roll, '-inf', now)) == 'table' then
  redis.call('UNLINK', roll)
end
redis.call('ZADD', roll, now + life, member)
if redis.call('PTTL', roll) < life then
  redis.call('PEXPIRE', roll, life)
end
return redis.call('ZCARD', roll)
