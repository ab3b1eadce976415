/* Reads PostgreSQL's messages. Reading past the end gives zeros and sets `failed`. */
#pragma once

#include "base/text.h"

struct wire {
    struct text rest;
    bool failed;
};

static inline struct text wire_bytes(struct wire *wire, size_t size)
{
    wire->failed |= size > wire->rest.size;
    struct text bytes = {wire->rest.data, wire->failed ? 0 : size};
    wire->rest = (struct text){bytes.data + bytes.size, wire->rest.size - bytes.size};
    return bytes;
}

static inline uint64_t wire_number(struct wire *wire, size_t size)
{
    struct text bytes = wire_bytes(wire, size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

static inline struct text wire_string(struct wire *wire)
{
    struct text string = wire_bytes(wire, strnlen(wire->rest.data, wire->rest.size));
    wire_bytes(wire, 1);
    return string;
}

static inline char *wire_put(char *at, uint64_t number, size_t size)
{
    while (size-- > 0)
        *at++ = (char)(number >> 8 * size);
    return at;
}
