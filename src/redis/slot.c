#include "redis/slot.h"

/* CRC-16/XMODEM. Its polynomial has so few terms that a byte takes three shifts and no table. */
static unsigned crc_add(unsigned crc, struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned top = (crc >> 8) ^ (unsigned char)text.data[i];
        top ^= top >> 4;
        crc = ((crc << 8) ^ (top << 12) ^ (top << 5) ^ top) & 0xFFFF;
    }
    return crc;
}

unsigned slot_of(struct text prefix, struct text rest)
{
    const char *open = rest.size ? memchr(rest.data, '{', rest.size) : NULL;
    const char *close = open ? memchr(open, '}', (size_t)(rest.data + rest.size - open)) : NULL;
    if (close && close > open + 1)
        return crc_add(0, (struct text){open + 1, (size_t)(close - open - 1)}) % SLOT_COUNT;
    return crc_add(crc_add(0, prefix), rest) % SLOT_COUNT;
}
