/*
 * Reads a server's replies, RESP2 and RESP3, without copying or allocating. A scanner finds where
 * replies end as their bytes arrive; reply_next then walks them, one element at a time.
 */
#pragma once

#include "base/text.h"

struct reply {
    /*
     * The type byte, with every null as '_' and every error as '-'. It is 0 at the end of the
     * input, and for anything that is not RESP.
     */
    char type;
    int64_t number;   /* an integer, or how many elements follow (two for each pair of a map) */
    struct text text; /* a string, or the line of any other scalar */
};

/* Takes one element from the front of `rest`. An aggregate's elements are left to follow. */
struct reply reply_next(struct text *rest);

/* Takes one whole reply from the front of `rest`, and returns its bytes. */
struct text reply_take(struct text *rest);

/* Whether this is an error whose first word is `code`. */
bool reply_is_error(struct reply reply, const char *code);

/* `(struct reply_scanner){.missing = n}` looks for the end of n replies. */
struct reply_scanner {
    int64_t missing; /* elements still to come */
    size_t size;     /* bytes of the elements that have come */
    size_t searched; /* bytes of the next element that hold no line end */
};

enum reply_progress {
    REPLY_WHOLE, /* the replies are the first `size` bytes */
    REPLY_PARTIAL,
    REPLY_INVALID,
};

/* Each call's `input` begins with the same bytes as the last's. Linear over all the calls. */
enum reply_progress reply_scan(struct reply_scanner *scanner, struct text input);
