/* The value that answers REQUEST_EXPLAIN: named fields, each a text or a number. Any thread. */
#pragma once

#include "base/buffer.h"

struct explanation_field {
    const char *name;
    const char *text; /* NULL for a number */
    int64_t number;
};

void explanation_add_text(struct buffer *fields, const char *name, const char *text);
void explanation_add_number(struct buffer *fields, const char *name, int64_t number);

/* Takes a field from the front of `fields`, or returns false at the end. */
bool explanation_next(struct text *fields, struct explanation_field *field);
