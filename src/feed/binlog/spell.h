/* A stored value as the text that its row's key has. */
#pragma once

#include "feed/binlog/column.h"

/* Appends `bytes`, which are in `charset`, to `out` in UTF-8. False if it cannot. */
struct transcoder {
    bool (*convert)(void *context, const char *charset, struct text bytes, struct buffer *out);
    void *context;
};

/*
 * Turns the column's opaque cell on one side into text. It stays opaque if no key can be made of
 * it, or memory runs out.
 */
void spell_cell(struct column *column, enum side side, const struct transcoder *transcoder);

/* For spell_cell: dates and times. */
bool spell_temporal(const struct column *column, struct cursor *value, struct buffer *out);
