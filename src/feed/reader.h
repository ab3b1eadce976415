/*
 * A reader follows one database's stream of changes. It knows tables, rows and positions, and
 * nothing of caches. Every call may block, and all but `interrupt` come from one thread.
 *
 * Its user (pump.c) creates a reader, opens it, and then repeats: `read` until nothing more has
 * arrived, `await_visible`, invalidate; with a `mark` several times a second. After any failure
 * it destroys the reader and opens a new one at an earlier position, so a reader never reconnects,
 * and reporting too much is always safe. No call may hang on a frozen server.
 */
#pragma once

#include "base/log.h"
#include "config/config.h"

enum {
    READER_MAX_POSITION = 64 * 1024
};

struct watched_column {
    const char *name; /* as the configuration spells it */
    bool is_key;      /* keys are made of it; otherwise it only matters whether it changed */
};

struct watched_table {
    const char *name; /* as the configuration spells it; two entries may name one table */
    const struct watched_column *columns;
    size_t column_count;
};

/* One column of one row. */
struct cell {
    enum cell_kind {
        CELL_UNKNOWN, /* the stream lacks it */
        CELL_SAME,    /* only in the new row of an update: as it was before */
        CELL_NULL,
        CELL_TEXT,   /* in UTF-8, as the row's own key spells it */
        CELL_OPAQUE, /* no key can be made of it, but equal bytes mean an equal value */
    } kind;
    struct text bytes;
};

/* `table` is an index into the reader's tables. Whatever is passed is only borrowed. */
struct reader_sink {
    /* A cell for each watched column. `before` is NULL for an insert, `after` for a delete. */
    void (*row)(void *context, size_t table, const struct cell *before, const struct cell *after);

    /* Any of its rows may have changed. `why` is a few words for the log, such as "TRUNCATE", and
     * is static. */
    void (*table)(void *context, size_t table, const char *why);

    /*
     * What was reported so far is committed, and a reader opened at `position`, on any node, would
     * report all that follows. It is any bytes, starts with the version of its format, and is empty
     * if nothing can resume there. Also call this when the position moves past other changes.
     */
    void (*commit)(void *context, struct text position);

    void *context;
};

/* All of it outlives the reader. */
struct reader_options {
    const struct origin_config *origin;
    const struct url *url; /* the origin's, or the one that `feed` gives */
    const char *name;      /* [a-z0-9_], at most 63 bytes: one for each fleet and database */
    const struct watched_table *tables;
    size_t table_count;
    struct reader_sink sink;
    const struct log *log;
};

/* What `seawall check` prints. `remedy` is the exact SQL or setting, or NULL. */
struct reader_findings {
    void (*add)(void *context, enum log_level level, const char *problem, const char *remedy);
    void *context;
};

enum reader_progress {
    READER_FAILED,
    READER_IDLE, /* nothing more has arrived */
    READER_BUSY, /* more may have */
};

struct reader_kind {
    /* Does no I/O. NULL when memory runs out. */
    void *(*create)(const struct reader_options *options);
    void (*destroy)(void *reader);

    /* Makes the running call and all later ones fail at once. Any thread. */
    void (*interrupt)(void *reader);

    /*
     * Starts the stream at `position` and sets `resumed`. If that is empty, foreign or no longer to
     * be had, it starts at the stream's present end instead, which is a gap. Either way it reports
     * its starting point as a commit.
     */
    bool (*open)(void *reader, struct text position, bool *resumed, struct error *error);

    /*
     * Reports a few milliseconds' worth of what has arrived, at most, and may stop in the middle of
     * a transaction. If nothing has arrived, it first waits up to `wait_ms`.
     */
    enum reader_progress (*read)(void *reader, int wait_ms, struct error *error);

    /*
     * Waits, for however long it takes, until a query on any other connection would see everything
     * up to the last commit reported; after a gap, that is everything before the starting point.
     */
    bool (*await_visible)(void *reader, struct error *error);

    /*
     * Asks the database where its stream now ends. `has_passed_mark` then says whether every change
     * that was visible before that call has been reported, with its commit. One mark at a time.
     */
    bool (*mark)(void *reader, struct error *error);
    bool (*has_passed_mark)(void *reader);

    /*
     * Whether all of a table's changes reach the stream, as far as is known; if not (it is missing,
     * a view, filtered out), says why. Does no I/O. When this turns true its caches are cleared.
     */
    bool (*follows)(void *reader, size_t table, struct error *why);

    /* No reader will be opened before this position, which it reported. May be NULL. */
    void (*release)(void *reader, struct text position);

    /* Instead of `open`: tests each precondition, and changes nothing. */
    void (*check)(void *reader, const struct reader_findings *findings);
};

extern const struct reader_kind binlog_reader, postgres_reader, sqlite_reader;
