#include "feed/binlog/charset.h"

#include "base/hash.h"

enum {
    MAX_CHARACTER_SIZE = 4,
    MAX_KNOWN = 1 << 16,
};

/* No character's bytes are the start of another's. */
struct character {
    struct map_link link;
    uint64_t charset; /* a hash of its name */
    uint8_t size, utf8_size;
    char bytes[MAX_CHARACTER_SIZE], utf8[MAX_CHARACTER_SIZE];
};

void charsets_free(struct charsets *charsets)
{
    map_free(&charsets->known);
    charsets->known = (struct map){0};
    arena_free(&charsets->arena);
}

static const struct character *recall(struct charsets *charsets, uint64_t charset,
                                      struct text bytes)
{
    for (struct text start = {bytes.data, 1}; start.size <= bytes.size; start.size++) {
        for (struct map_link *link = map_find(&charsets->known, hash_text(start, charset)); link;
             link = map_next(link)) {
            const struct character *known = CONTAINER_OF(link, struct character, link);
            if (known->charset == charset &&
                text_equal((struct text){known->bytes, known->size}, start))
                return known;
        }
    }
    return NULL;
}

/* Bytes that are not a whole character are refused, or padded, or give NULL or '?'. */
static const struct character *ask(struct charsets *charsets, const char *name, uint64_t charset,
                                   struct text bytes)
{
    struct connection *connection = charsets->connection;
    char hex[2 * MAX_CHARACTER_SIZE + 1];
    mysql_hex_string(hex, bytes.data, bytes.size);
    if (!connection_query(connection,
                          "SELECT CONVERT(c USING utf8mb4), CAST(c AS BINARY)"
                          " FROM (SELECT CONVERT(X'%s' USING %s) c) t WHERE CHAR_LENGTH(c) = 1",
                          hex, name)) {
        charsets->has_failed = !connection_was_refused(connection);
        return NULL;
    }
    char **row = connection_values(connection, 2);
    const unsigned long *sizes = row ? mysql_fetch_lengths(connection->result) : NULL;
    if (!sizes || sizes[0] > MAX_CHARACTER_SIZE ||
        !text_equal((struct text){row[1], sizes[1]}, bytes) ||
        (row[0][0] == '?' && !memchr(bytes.data, '?', bytes.size)))
        return NULL;
    struct character *learnt = arena_allocate(&charsets->arena, 1, sizeof *learnt);
    if (!learnt)
        return NULL;
    *learnt = (struct character){
        .charset = charset, .size = (uint8_t)bytes.size, .utf8_size = (uint8_t)sizes[0]};
    memcpy(learnt->bytes, bytes.data, bytes.size);
    memcpy(learnt->utf8, row[0], sizes[0]);
    map_add(&charsets->known, &learnt->link, hash_text(bytes, charset));
    return learnt;
}

bool charsets_convert(void *context, const char *name, struct text bytes, struct buffer *out)
{
    struct charsets *charsets = context;
    if (charsets->known.count >= MAX_KNOWN)
        charsets_free(charsets);
    if (!charsets->known.buckets && !map_init(&charsets->known))
        return false;
    uint64_t charset = hash_text(text_of(name), 0);
    while (bytes.size > 0) {
        size_t most = MIN(bytes.size, MAX_CHARACTER_SIZE);
        const struct character *next = recall(charsets, charset, (struct text){bytes.data, most});
        for (size_t size = 1; !next && size <= most && !charsets->has_failed; size++)
            next = ask(charsets, name, charset, (struct text){bytes.data, size});
        if (!next)
            return false;
        buffer_append(out, (struct text){next->utf8, next->utf8_size});
        bytes = (struct text){bytes.data + next->size, bytes.size - next->size};
    }
    return true;
}
