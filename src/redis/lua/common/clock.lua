-- Redis's clock. Every stored moment is in its milliseconds.
local time = redis.call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)

-- Redis would write a large number with an exponent.
local function decimal(number)
  return string.format('%d', number)
end
