#include "cli/drill/database.h"

#include "cli/drill/scenario.h"

#include <sqlite3.h>
#include <unistd.h>

enum {
    /* Each key adds this share of a query's time, so that a batch is not free. */
    KEYS_A_QUERY_TIME = 200
};

bool database_open(struct database *database, const char *path, struct error *error)
{
    sem_init(&database->connections, 0, SCENARIO_CONNECTIONS);
    return (sqlite3_open_v2(path, &database->shop, SQLITE_OPEN_READWRITE | SQLITE_OPEN_FULLMUTEX,
                            NULL) == SQLITE_OK &&
            sqlite3_exec(database->shop, "PRAGMA synchronous = OFF", NULL, NULL, NULL) ==
                SQLITE_OK) ||
           FAIL(error, "cannot open %s: %s", path, sqlite3_errmsg(database->shop));
}

void database_close(struct database *database)
{
    sqlite3_close(database->shop);
    sem_destroy(&database->connections);
}

/* A statement holds the connection to its end, so that no other sees it half done. */
static int64_t run(struct database *database, const char *sql, int64_t id)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_mutex_enter(sqlite3_db_mutex(database->shop));
    int step = SQLITE_ERROR;
    if (sqlite3_prepare_v2(database->shop, sql, -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_bind_int64(statement, 1, id) == SQLITE_OK)
        step = sqlite3_step(statement);
    int64_t stock = step == SQLITE_ROW    ? sqlite3_column_int64(statement, 0)
                    : step == SQLITE_DONE ? STOCK_ABSENT
                                          : STOCK_FAILED;
    if (sqlite3_finalize(statement) != SQLITE_OK)
        stock = STOCK_FAILED;
    sqlite3_mutex_leave(sqlite3_db_mutex(database->shop));
    return stock;
}

void database_query(struct database *database, const int64_t *ids, size_t count, int64_t *stocks)
{
    sem_wait(&database->connections);
    database->queries++;
    bool fails = database->fails;
    for (size_t i = 0; i < count; i++) {
        stocks[i] =
            fails ? STOCK_FAILED : run(database, "SELECT stock FROM product WHERE id = ?", ids[i]);
        if (stocks[i] >= 0)
            database->on_read(database->context, ids[i]);
    }
    int64_t query_us = database->query_ms * 1000;
    usleep((useconds_t)(query_us + query_us * ((int64_t)count - 1) / KEYS_A_QUERY_TIME));
    sem_post(&database->connections);
}

int64_t database_restock(struct database *database, int64_t id)
{
    return run(database, "UPDATE product SET stock = stock + 1 WHERE id = ? RETURNING stock", id);
}
