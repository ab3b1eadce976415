/* The stored formats' integers: unsigned, little-endian, of 1 to 8 bytes. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t bytes_get(const char *at, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, at, size);
    return le64toh(number);
}

static inline void bytes_put(char *at, size_t size, uint64_t number)
{
    number = htole64(number);
    memcpy(at, &number, size);
}
