/*
 * Takes a row's JSON apart into columns, for the hash commands. Strings are unescaped, and every
 * other value keeps its JSON text, so a number keeps every digit. For one thread at a time.
 */
#pragma once

#include "base/buffer.h"

struct column {
    struct text name, value;
};

/* Starts as all zeros, and reuses its memory. */
struct row {
    const struct column *columns; /* without those that are NULL */
    size_t count;
    struct buffer table, unescaped;
};

enum row_status {
    ROW_READY,
    ROW_MALFORMED,
    ROW_NO_MEMORY
};

/* The columns last as long as `json` does, and until the next parse. */
enum row_status row_parse(struct row *row, struct text json);

/* The first column of that name, or NULL. */
const struct column *row_find(const struct row *row, struct text name);

void row_free(struct row *row);
