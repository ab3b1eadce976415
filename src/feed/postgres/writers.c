/*
 * A write is published only if its table was when it was made, and ALTER PUBLICATION does not wait
 * for writers. So after a change of publication, a table is not followed until the transactions
 * that were writing to it have ended. For the feed's thread.
 */
#include "feed/postgres/query.h"
#include "feed/postgres/reader.h"
#include "feed/postgres/snapshot.h"

/* A transaction keeps both locks until it is visible, and while it is prepared. */
static const char writers_query[] =
    "WITH locks AS (SELECT * FROM pg_catalog.pg_locks WHERE granted)"
    "SELECT DISTINCT r.relation, x.transactionid::text"
    "  FROM locks r JOIN locks x USING (virtualtransaction)"
    "  WHERE r.mode = 'RowExclusiveLock' AND x.locktype = 'transactionid'"
    "  AND r.database = (SELECT oid FROM pg_database WHERE datname = current_database())";

static bool take_writer(void *context, const char *const *row)
{
    struct wal_reader *reader = context;
    uint32_t relation = (uint32_t)strtoul(row[0], NULL, 10);
    uint32_t xid = (uint32_t)strtoul(row[1], NULL, 10);
    for (size_t i = 0; i < reader->options->table_count; i++) {
        struct old_writers *writers = &reader->old_writers[i];
        writers->were_seen |= xid_precedes(xid, writers->before_xid) &&
                              postgres_catalog_holds(&reader->catalog, i, relation);
    }
    return true;
}

bool postgres_doubt_writers(struct wal_reader *reader, size_t table, struct error *error)
{
    if (!postgres_read_state(reader, error))
        return false;
    reader->old_writers[table] = (struct old_writers){true, reader->state.next_xid, false};
    return true;
}

bool postgres_review_writers(struct wal_reader *reader, struct error *error)
{
    struct old_writers *first = reader->old_writers, *end = first + reader->options->table_count;
    bool is_needed = false;
    for (struct old_writers *writers = first; writers < end; writers++) {
        is_needed |= writers->may_remain;
        writers->were_seen = false;
    }
    struct postgres_query query = {writers_query, NULL, 2, take_writer, reader};
    if (is_needed && !postgres_query(reader->session, &query, error))
        return false;
    for (struct old_writers *writers = first; writers < end; writers++)
        writers->may_remain &= writers->were_seen;
    return true;
}
