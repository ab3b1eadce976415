/*
 * The replication slot. It must never fill the disk, so it is permanent only where the server
 * bounds it; and it must never count as a synchronous standby, which `*` would make it.
 */
#include "base/clock.h"
#include "base/hash.h"
#include "feed/postgres/query.h"
#include "feed/postgres/reader.h"
#include "feed/postgres/snapshot.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    HANDOVER_MS = 1500, /* for the last leader's connection to end */
    POLL_MS = 25,
    PATIENCE_MS = 3000,
    WARY_PERIOD_MS = 2000,
    FLUSH_DELAYS = 3, /* of wal_writer_delay, says PostgreSQL's manual */
};

/* age() gives the next transaction id without using it up. */
static const char state_query[] =
    "SELECT current_setting('server_version_num'), pg_current_wal_insert_lsn(),"
    "  pg_current_wal_flush_lsn(), age('3'::xid) + 3::bigint, txid_current_snapshot(),"
    "  (extract(epoch FROM current_setting('wal_writer_delay')::interval) * 1000)::int,"
    "  current_setting('max_slot_wal_keep_size') <> '-1',"
    "  current_setting('synchronous_standby_names') <> '', slot_name,"
    "  wal_status = 'lost' OR database <> current_database(), active_pid, confirmed_flush_lsn,"
    "  EXISTS (SELECT FROM pg_replication_slots s"
    "    WHERE NOT s.active AND starts_with($1::text, s.slot_name || '_')) "
    "FROM (SELECT) one LEFT JOIN pg_catalog.pg_replication_slots ON slot_name = $1::text";

static bool take_state(void *context, const char *const *row)
{
    *(struct postgres_state *)context = (struct postgres_state){
        .version = (int)strtol(row[0], NULL, 10),
        .inserted_lsn = postgres_parse_lsn(row[1]),
        .flushed_lsn = postgres_parse_lsn(row[2]),
        .next_xid = (uint32_t)strtoll(row[3], NULL, 10),
        .oldest_xid = snapshot_oldest(row[4]),
        .snapshot = hash_text(text_of(row[4]), 0),
        .flush_ms = FLUSH_DELAYS * strtoll(row[5], NULL, 10),
        .bounds_slots = *row[6] == 't',
        .has_standbys = *row[7] == 't',
        .has_slot = *row[8],
        .is_slot_lost = *row[9] == 't',
        .slot_user = (int)strtol(row[10], NULL, 10),
        .slot_lsn = postgres_parse_lsn(row[11]),
        .has_idle_slot = *row[12] == 't',
    };
    return true;
}

bool postgres_read_state(struct wal_reader *reader, struct error *error)
{
    struct postgres_state *state = &reader->state;
    struct postgres_query query = {state_query, reader->slot, 13, take_state, state};
    if (!postgres_query(reader->session, &query, error))
        return false;
    if (!reader->next_lsn || !xid_precedes(state->oldest_xid, reader->next_xid)) {
        reader->settled_lsn = reader->next_lsn;
        reader->next_lsn = state->inserted_lsn;
        reader->next_xid = state->next_xid;
    }
    return true;
}

/* The server waits for every transaction that is writing to end, however long they take. */
static bool create_slot(struct wal_reader *reader, struct error *error)
{
    struct postgres_stream *stream = &reader->stream;
    reader->is_temporary = !reader->state.bounds_slots || reader->state.slot_user;
    if (reader->is_temporary)
        snprintf(reader->slot, sizeof reader->slot, "%s_%d", reader->options->name,
                 PQbackendPID(stream->connection));
    bool ok = postgres_stream_send(
        stream, error, "CREATE_REPLICATION_SLOT %s %s LOGICAL pgoutput NOEXPORT_SNAPSHOT",
        reader->slot, reader->is_temporary ? "TEMPORARY" : "");
    for (int64_t warn_ms = clock_now_ms() + PATIENCE_MS; ok && PQisBusy(stream->connection);) {
        ok = postgres_stream_receive(stream, 500, error) && postgres_read_state(reader, error);
        if (clock_now_ms() >= warn_ms) {
            log_write(reader->options->log, LOG_LEVEL_WARNING,
                      "the feed of origin %s cannot begin until a long transaction has ended",
                      reader->options->origin->name);
            warn_ms = TIME_NEVER;
        }
    }
    PGresult *result = ok ? postgres_stream_result(stream, error) : NULL;
    const char *start = result ? PQgetvalue(result, 0, 1) : NULL;
    reader->reported_lsn = start ? postgres_parse_lsn(start) : 0;
    PQclear(result);
    if (!result || !postgres_read_state(reader, error))
        return false;
    reader->awaits_start = true;
    reader->start_xid = reader->state.next_xid;
    return true;
}

static bool finish_command(struct postgres_stream *stream, bool was_sent, struct error *error)
{
    PGresult *result = was_sent ? postgres_stream_result(stream, error) : NULL;
    PQclear(result);
    return result != NULL;
}

bool postgres_start_stream(struct wal_reader *reader, uint64_t lsn, bool *resumed,
                           struct error *error)
{
    const struct postgres_state *state = &reader->state;
    struct postgres_stream *stream = &reader->stream;
    for (int64_t end_ms = clock_now_ms() + HANDOVER_MS;
         state->slot_user && clock_now_ms() < end_ms;) {
        usleep(POLL_MS * 1000);
        if (!postgres_read_state(reader, error))
            return false;
    }
    bool is_free = state->has_slot && !state->slot_user;
    *resumed = is_free && state->bounds_slots && !state->is_slot_lost && state->slot_lsn > 0 &&
               state->slot_lsn <= lsn && lsn <= state->inserted_lsn;
    reader->reported_lsn = lsn;
    if (!*resumed && is_free &&
        !finish_command(
            stream, postgres_stream_send(stream, error, "DROP_REPLICATION_SLOT %s", reader->slot),
            error))
        return false;
    if (!*resumed && !create_slot(reader, error))
        return false;

    lsn = reader->reported_lsn;
    bool sent = postgres_stream_send(stream, error,
                                     "START_REPLICATION SLOT %s LOGICAL %" PRIX64 "/%" PRIX32
                                     " (proto_version '1', publication_names '" PUBLICATION "')",
                                     reader->slot, lsn >> 32, (uint32_t)lsn);
    /* Had another moved the slot meanwhile, the server would start further on and not say so. */
    return finish_command(stream, sent, error) && postgres_read_state(reader, error) &&
           (state->slot_lsn <= lsn || FAIL(error, "another program is using the slot"));
}

/*
 * A connection that has flushed nothing is no standby. So where there are synchronous ones, an
 * acknowledgement is taken back at once, and it never covers a commit that still waits for them.
 */
bool postgres_ping(struct wal_reader *reader, struct error *error)
{
    int64_t now_ms = reader->pinged_ms = clock_now_ms();
    bool is_wary = reader->state.has_standbys;
    uint64_t lsn = MIN(reader->is_temporary ? reader->reported_lsn : reader->released_lsn,
                       reader->settled_lsn);
    if (lsn > MAX(reader->acknowledged_lsn, reader->state.slot_lsn) &&
        (!is_wary || now_ms - reader->acknowledged_ms >= WARY_PERIOD_MS)) {
        reader->acknowledged_lsn = lsn;
        reader->acknowledged_ms = now_ms;
        if (!postgres_stream_report(&reader->stream, lsn, lsn, false, error))
            return false;
    }
    return postgres_stream_report(&reader->stream, reader->reported_lsn,
                                  is_wary ? 0 : reader->acknowledged_lsn, true, error);
}
