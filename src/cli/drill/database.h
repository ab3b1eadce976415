/*
 * The drill's database: the SQLite shop, made as narrow and as slow as one across a network. Both
 * sides query it through this, and it does the counting. Any thread may call it.
 */
#pragma once

#include "base/error.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
    STOCK_ABSENT = -1,
    STOCK_FAILED = -2,
};

struct database {
    struct sqlite3 *shop;
    sem_t connections;
    _Atomic int64_t query_ms;
    _Atomic int64_t queries;
    _Atomic bool fails;
    /* Runs after a query has read a row, and before it returns. */
    void (*on_read)(void *context, int64_t id);
    void *context;
};

/* Close it even if this fails. */
bool database_open(struct database *database, const char *path, struct error *error);
void database_close(struct database *database);

/* One query, for the stock of each id. It waits for a free connection. */
void database_query(struct database *database, const int64_t *ids, size_t count, int64_t *stocks);

/* Adds one to a row's stock, at once and uncounted. Gives the new stock, or STOCK_FAILED. */
int64_t database_restock(struct database *database, int64_t id);
