/*
 * One connection to a SQL database: connecting, its deadline, and its prepared statements. For one
 * thread at a time.
 */
#pragma once

#include "origin/sql/driver.h"
#include "origin/watchdog.h"

#include <locale.h>

enum {
    SQL_MAX_STATEMENTS = 64
};

enum sql_failure {
    SQL_REFUSED,
    SQL_BAD_KEY,   /* the database cannot read a parameter as its type */
    SQL_STALE,     /* the statement does not fit the schema, or no longer does */
    SQL_TOO_LARGE, /* a row, for `max_row_bytes` */
    SQL_TIMED_OUT,
    SQL_BROKEN, /* no connection */
};

struct sql_session {
    const struct sql_driver *driver;
    const struct url *url;
    int64_t timeout_ms;
    void *link;        /* the driver's connection, or NULL */
    uint64_t connects; /* tells one connection from the next */
    struct watch watch;
    size_t max_row_bytes;  /* while set, a larger row fails its run before it is in memory */
    struct buffer scratch; /* for the driver's values */

    enum sql_failure failure;
    char code[12]; /* the database's name for the failure, which never holds data */
    struct error error;

    struct sql_statement {
        uint64_t name; /* a hash of its text */
        void *handle;
    } statements[SQL_MAX_STATEMENTS]; /* the last used first */
    size_t statement_count;
    locale_t numbers; /* the program's own locale may write 1,5 */
};

/* A statement to run. */
struct sql_run {
    const char *text;
    const struct sql_value *params;
    size_t param_count;
    /* Sees the signature before any row; may be NULL. False fails the run as SQL_STALE. */
    bool (*accept)(void *context, uint64_t signature);
    /* Reads a row through sql_session_value. False, after sql_fail, abandons the rest. */
    bool (*visit)(void *context, struct sql_session *session);
    void *context;
};

/* It connects when first used. NULL when memory runs out. */
struct sql_session *sql_session_create(const struct sql_driver *driver, const struct url *url,
                                       int64_t timeout_ms, struct watchdog *watchdog);
void sql_session_destroy(struct sql_session *session);

/*
 * Calls `work` on a connection, within the timeout and a little. If a connection that was already
 * open turns out to be dead, calls it again on a new one.
 */
bool sql_session_work(struct sql_session *session,
                      bool (*work)(void *context, struct sql_session *session), void *context);

/* The rest are for `work`. */

bool sql_session_run(struct sql_session *session, const struct sql_run *run);
struct sql_value sql_session_value(struct sql_session *session, size_t index,
                                   const struct sql_column *column);

/* Takes the statement from a buffer, which may have failed. */
bool sql_session_describe(struct sql_session *session, struct buffer *text, struct sql_shape *shape,
                          struct arena *arena);

/* Whether the last failure was the statement's own, so that another may be tried. */
bool sql_session_is_usable(const struct sql_session *session);

/* These return false. `code` may be NULL. */
bool sql_fail(struct sql_session *session, enum sql_failure failure, const char *code,
              const char *format, ...) PRINTF_LIKE(4);
bool sql_fail_memory(struct sql_session *session);
