/* A borrowed run of bytes. It may hold NUL and need not end in one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    const char *data;
    size_t size;
};

#define TEXT(literal) ((struct text){"" literal, sizeof(literal) - 1})

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Whether `text` is `word`, in any ASCII letter case. */
bool text_is(struct text text, const char *word);

/* Whether `text` begins with `head` and, after that, ends with `tail`. */
bool text_is_between(struct text text, struct text head, struct text tail);

/* A line of a file without its byte order mark and the white space around it. */
struct text text_trim_line(struct text line);

/* Without the line breaks at its end. */
struct text text_trim_breaks(struct text text);

/* Reads an integer in its one spelling: no plus sign, leading zero, "-0" or space. */
bool text_to_integer(struct text text, int64_t *integer);

enum {
    TEXT_SHOWN_SIZE = 96
};

/* Makes users' text fit for a one-line message: shortened, with control bytes as \xNN. */
const char *text_show(struct text text, char shown[TEXT_SHOWN_SIZE]);
#define TEXT_SHOW(text) text_show(text, (char[TEXT_SHOWN_SIZE]){0})
