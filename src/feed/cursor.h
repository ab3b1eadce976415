/*
 * Reads the streams' encodings from bytes that may be cut short. Reading past the end gives zeros
 * and sets `failed`, which stays set, so a parser reads freely and checks once. Pure functions.
 */
#pragma once

#include "base/text.h"

struct cursor {
    const char *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_of(struct text text)
{
    return (struct cursor){text.data, text.size, false};
}

static inline struct text cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left) {
        *cursor = (struct cursor){"", 0, true};
        return TEXT("");
    }
    struct text taken = {cursor->at, size};
    cursor->at += size;
    cursor->left -= size;
    return taken;
}

static inline struct text cursor_rest(struct cursor *cursor)
{
    return cursor_take(cursor, cursor->left);
}

/* Takes the NUL after it too. */
static inline struct text cursor_string(struct cursor *cursor)
{
    struct text string = cursor_take(cursor, strnlen(cursor->at, cursor->left));
    cursor_take(cursor, 1);
    return string;
}

/* Takes `expected` if it comes next. */
static inline bool cursor_accept(struct cursor *cursor, struct text expected)
{
    if (cursor->left < expected.size || memcmp(cursor->at, expected.data, expected.size) != 0)
        return false;
    cursor_take(cursor, expected.size);
    return true;
}

/* An unsigned integer of up to eight bytes, the low byte first. */
static inline uint64_t cursor_little(struct cursor *cursor, size_t size)
{
    struct text bytes = cursor_take(cursor, size);
    uint64_t number = 0;
    for (size_t i = bytes.size; i-- > 0;)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

static inline uint64_t cursor_big(struct cursor *cursor, size_t size)
{
    struct text bytes = cursor_take(cursor, size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

/* Writes what cursor_big reads, and returns where it ends. */
static inline char *put_big(char *at, uint64_t number, size_t size)
{
    while (size-- > 0)
        *at++ = (char)(number >> 8 * size);
    return at;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_little(cursor, 1);
}

/* MySQL's length-encoded integer. */
static inline uint64_t cursor_packed(struct cursor *cursor)
{
    uint8_t first = cursor_byte(cursor);
    return first < 252 ? first : cursor_little(cursor, first == 252 ? 2 : first == 253 ? 3 : 8);
}

static inline bool bitmap_has(struct text bitmap, size_t bit)
{
    return (uint8_t)bitmap.data[bit / 8] >> (bit % 8) & 1;
}
