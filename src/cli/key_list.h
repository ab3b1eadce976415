/* Reads a cache's keys in pages, from its database or from a file. */
#pragma once

#include "base/buffer.h"
#include "cli/key_file.h"
#include "origin/origin.h"

struct key_list {
    struct key_file lines; /* its `file` is NULL for a database */
    const struct cache_config *source;
    struct origin *origin;
    struct origin_connection *connection;
    struct scan scan;
    struct buffer page; /* keys, each followed by a NUL */
    size_t taken;
};

/* `path` may be NULL. Close the list even if this fails. */
bool key_list_open(struct key_list *list, const struct config *config,
                   const struct cache_config *cache, const char *path, struct error *error);
void key_list_close(struct key_list *list);

/*
 * Gives up to `*count` keys, which are valid until the next call, and sets it to how many: 0 at the
 * end. The list then starts again.
 */
bool key_list_next(struct key_list *list, struct text *keys, size_t *count, struct error *error);
