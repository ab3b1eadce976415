/*
 * The state of PostgreSQL's reader, for the files of this folder. It has two connections: the
 * stream, and a session as the origin's own user, which sees just what loads see.
 */
#pragma once

#include "feed/postgres/catalog.h"
#include "feed/postgres/pgoutput.h"
#include "feed/postgres/stream.h"

enum {
    POSTGRES_MIN_VERSION = 130000
};

/* The server at one moment. */
struct postgres_state {
    int version;
    uint64_t inserted_lsn, flushed_lsn;
    uint32_t next_xid, oldest_xid;
    uint64_t snapshot; /* a hash; it changes when any transaction ends */
    int64_t flush_ms;  /* by then an asynchronous commit has been flushed */
    bool bounds_slots; /* max_slot_wal_keep_size is set */
    bool has_standbys; /* synchronous_standby_names is */

    /* Of the reader's slot. */
    bool has_slot, is_slot_lost;
    int slot_user; /* a process id, or 0 */
    uint64_t slot_lsn;
    bool has_idle_slot; /* it is a temporary one, and nobody uses the fleet's permanent one */
};

/* Those that were writing to a table when its publication changed. */
struct old_writers {
    bool may_remain;
    uint32_t before_xid;
    bool were_seen; /* at the last look */
};

struct wal_reader {
    const struct reader_options *options;
    struct watchdog *watchdog;
    struct sql_session *session;
    struct postgres_stream stream;
    struct postgres_state state;
    struct postgres_catalog catalog;
    uint64_t catalog_snapshot;       /* at which that was read */
    struct old_writers *old_writers; /* by table */

    char slot[80];
    bool is_temporary;
    struct buffer position;
    uint64_t reported_lsn;
    bool owes_commit; /* for a table that it reported in the middle of a transaction */
    int64_t heard_ms, pinged_ms;
    size_t messages; /* of the open transaction */

    struct buffer unseen; /* the ids of reported transactions that may not be visible yet */
    bool awaits_start;    /* nor may those before `start_xid` */
    uint32_t start_xid;

    uint64_t mark_lsn;
    int64_t mark_ms; /* when the mark may be lowered to what has been flushed */

    /* All transactions that wrote before `settled_lsn` have ended; `next` is the goal after it. */
    uint64_t settled_lsn, next_lsn, released_lsn, acknowledged_lsn;
    uint32_t next_xid;
    int64_t acknowledged_ms;

    struct pgoutput decoder;
};

/* ---- slot.c ---- */

bool postgres_read_state(struct wal_reader *reader, struct error *error);

/* Resumes at `lsn` if the slot still can, and otherwise makes a new one. 0 is no position. */
bool postgres_start_stream(struct wal_reader *reader, uint64_t lsn, bool *resumed,
                           struct error *error);

/* Tells the server what the slot may let go of, and asks how far it has sent. */
bool postgres_ping(struct wal_reader *reader, struct error *error);

/* ---- writers.c ---- */

/* After the catalog was read: any write to the table that is open now may be unpublished. */
bool postgres_doubt_writers(struct wal_reader *reader, size_t table, struct error *error);

/* Finds out which tables' old writers have all ended. */
bool postgres_review_writers(struct wal_reader *reader, struct error *error);

/* ---- check.c ---- */

void postgres_check(void *context, const struct reader_findings *findings);
