/* A database's values, in terms that all the drivers share. Pure functions. */
#pragma once

#include "base/buffer.h"

enum {
    UUID_BYTES = 16
};

enum sql_type {
    SQL_UNKNOWN, /* written as text */
    SQL_NULL,
    SQL_TEXT,
    SQL_UUID,
    SQL_PACKED_UUID, /* only of a parameter: a UUID's text, for which the database has 16 bytes */
    SQL_INTEGER,
    SQL_NUMBER,  /* a decimal or a float, which may be NaN or infinite */
    SQL_BOOLEAN, /* 1 or t, 0 or f */
    SQL_BINARY,
    SQL_JSON,
    SQL_DATE,
    SQL_TIME,
    SQL_DATETIME, /* with a space or a T before the time, then perhaps a zone */
    SQL_INSTANT,  /* a date and time in UTC that does not say so */
};

struct sql_value {
    enum sql_type type;
    struct text text;
};

void sql_value_write_json(struct buffer *out, struct sql_value value);

/* As in JSON, but with no quotes, escapes or base64; a JSON column stays as it is stored. */
void sql_value_write_bytes(struct buffer *out, struct sql_value value);

/* Between a UUID's bytes and its text. Packing returns where the text ends, or NULL if it is none.
 */
void sql_value_write_uuid(struct buffer *out, const void *bytes);
const char *sql_value_pack_uuid(const char *text, void *bytes);

/* The fewest digits that read back as `number`, kept in `scratch`. */
struct sql_value sql_value_of_float(double number, bool is_single, struct buffer *scratch);
struct sql_value sql_value_of_integer(uint64_t magnitude, bool negative, struct buffer *scratch);

/*
 * NULL if `text` is how the type's values are written, else what it must be. Databases read other
 * spellings too, and some read `7abc` as 7.
 */
const char *sql_value_check_spelling(enum sql_type type, struct text text);
