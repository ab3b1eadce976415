/* The text of a configuration for a database, as `seawall init` writes it. */
#pragma once

#include "base/buffer.h"
#include "origin/sql/session.h"

struct draft {
    struct buffer text;
    size_t cache_count;
    const char *variable; /* that the file reads a password from, if the URL did not name it */
    struct arena arena;
};

/* `typed` is the origin's URL before its variables were read. No password is written. */
void draft_origin(struct draft *draft, const struct origin_config *origin, const char *typed);

/* Adds a cache for each table that has a key. A piece of work for each table. */
bool draft_caches(struct draft *draft, struct sql_session *session);

void draft_free(struct draft *draft);
