/*
 * Converts keys to UTF-8. Only the server has its own tables, which differ from iconv's, so it is
 * asked about each character once. For one thread.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "feed/binlog/connection.h"

/* All zeros but for `connection` to begin with. */
struct charsets {
    struct connection *connection;
    bool has_failed; /* the connection is lost, and has the error */
    struct map known;
    struct arena arena;
};

void charsets_free(struct charsets *charsets);

/* For a `struct transcoder`, whose context is the charsets. */
bool charsets_convert(void *context, const char *charset, struct text bytes, struct buffer *out);
