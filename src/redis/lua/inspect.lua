#!lua flags=no-writes
-- Returns the commands that Seawall needs and that this user may not run on its keys.
local entry, log = ARGV[1], ARGV[2]
local needed = {
  {'EVALSHA', 'sha', '2', entry, log}, {'TIME'}, {'MGET', entry}, {'GET', entry},
  {'GETRANGE', entry, '0', '0'}, {'STRLEN', entry}, {'SET', entry, ''},
  {'SETRANGE', entry, '0', ''}, {'PEXPIREAT', entry, '0'}, {'UNLINK', entry, log},
  {'HGET', log, ''}, {'HSET', log, '', ''}, {'XADD', log, '*', '', ''},
  {'XREVRANGE', log, '+', '-'}, {'XREAD', 'STREAMS', log, '0'},
  {'ZADD', log, '0', ''}, {'ZCARD', log}, {'ZREMRANGEBYSCORE', log, '0', '0'},
  {'PEXPIRE', log, '0'},
}
if ARGV[3] == 'cluster' then
  needed[#needed + 1] = {'ASKING'}
end

local denied = {}
for _, command in ipairs(needed) do
  if not redis.acl_check_cmd(unpack(command)) then
    denied[#denied + 1] = command[1]
  end
end
return table.concat(denied, ', ')
