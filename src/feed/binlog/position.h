/* A place between two transactions in a server's binlog, and its stored form. */
#pragma once

#include "feed/binlog/gtid.h"

enum {
    POSITION_MAX_FILE = 512
};

/* Ordered by the number that ends the file's name, then by offset. */
struct place {
    uint64_t file, offset;
};

struct position {
    uint64_t server; /* a hash of its identity */
    char file[POSITION_MAX_FILE];
    uint64_t born; /* when the file was begun, which tells it from another of the same name */
    struct place place;
    uint64_t layout; /* of the catalog that is right here, or 0 */
    bool has_gtids;
    struct gtid_set gtids;
};

static inline bool place_is_before(struct place a, struct place b)
{
    return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

struct place place_of(const char *file, uint64_t offset);

/* False if no file has that name. */
bool position_move(struct position *position, struct text file, uint64_t offset);

/* Replaces the contents of `out`. */
void position_print(const struct position *position, struct buffer *out);

/* Into zeros. False if it is not a position in this format; free it even so. */
bool position_parse(struct position *position, struct text text);
void position_free(struct position *position);
