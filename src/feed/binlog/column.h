/*
 * One column, from two sides. The catalog says what it is, since the binlog has no names, signs,
 * labels or character sets by default. The latest table map says how its values are stored.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "feed/cursor.h"
#include "feed/reader.h"

/* The type codes of a table map. */
enum stored_type {
    STORED_ANY = 0,
    STORED_TINY = 1,
    STORED_SHORT = 2,
    STORED_LONG = 3,
    STORED_FLOAT = 4,
    STORED_DOUBLE = 5,
    STORED_OLD_TIMESTAMP = 7,
    STORED_LONGLONG = 8,
    STORED_INT24 = 9,
    STORED_DATE = 10,
    STORED_OLD_TIME = 11,
    STORED_OLD_DATETIME = 12,
    STORED_YEAR = 13,
    STORED_VARCHAR = 15,
    STORED_BIT = 16,
    STORED_TIMESTAMP = 17,
    STORED_DATETIME = 18,
    STORED_TIME = 19,
    STORED_TYPED_ARRAY = 20,
    STORED_COMPRESSED_BLOB = 140,
    STORED_COMPRESSED_VARCHAR = 141,
    STORED_VECTOR = 242,
    STORED_JSON = 245,
    STORED_DECIMAL = 246,
    STORED_ENUM = 247,
    STORED_SET = 248,
    STORED_BLOB = 252,
    STORED_STRING = 254,
    STORED_GEOMETRY = 255,
};

/* How a value becomes the text of a key. */
enum spelling {
    SPELL_NOTHING,
    SPELL_INTEGER,
    SPELL_DECIMAL,
    SPELL_TEXT,
    SPELL_BYTES,
    SPELL_PADDED_BYTES,
    SPELL_ENUM,
    SPELL_SET,
    SPELL_BIT,
    SPELL_YEAR,
    SPELL_TEMPORAL,
    SPELL_UUID,
    SPELL_INET4,
    SPELL_INET6,
};

enum side {
    BEFORE,
    AFTER
};

struct column {
    const char *name;
    const char *charset; /* NULL if its bytes need no conversion */
    enum spelling spelling;
    enum stored_type declared;
    unsigned width; /* the first number in the type's brackets */
    struct strings labels;
    bool is_unsigned, is_generated;
    bool is_key; /* its values are spelled out */

    enum stored_type stored;
    uint8_t precision, scale;
    uint8_t length_size; /* of the length before each value; if 0, each has `fixed_size` bytes */
    unsigned fixed_size;

    /* In the row that is being read. */
    struct cell cells[2];
    struct buffer spelled[2];
};

/* A line of SHOW FULL COLUMNS. */
struct column_definition {
    const char *name, *type, *extra;
    const char *collation; /* NULL if it has none */
};

/* False when memory runs out. */
bool column_define(struct column *column, const struct column_definition *definition,
                   struct arena *arena);

/* Takes the column's part of a table map. False if its type is unknown, or not the declared one. */
bool column_map(struct column *column, uint8_t type, struct cursor *metadata);

static inline struct text column_take(const struct column *column, struct cursor *row)
{
    return cursor_take(row, column->length_size ? cursor_little(row, column->length_size)
                                                : column->fixed_size);
}

/* The bytes that a DECIMAL takes for so many digits on one side of its point. */
static inline unsigned decimal_size(unsigned digits)
{
    return digits / 9 * 4 + (digits % 9 + 1) / 2;
}
