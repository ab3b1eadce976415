/*
 * The reader for PostgreSQL's logical replication.
 *
 * A position is the format's version (1 byte), the system (8), timeline (4) and publication (4)
 * that it belongs to, an LSN (8), and for each table its listing (8) and its signature (8).
 */
#include "feed/postgres/reader.h"

#include "base/clock.h"
#include "base/hash.h"
#include "feed/cursor.h"
#include "feed/postgres/query.h"
#include "feed/postgres/snapshot.h"

#include <stdio.h>
#include <unistd.h>

enum {
    POSITION_VERSION = 2,
    LSN_AT = 17,
    TABLES_AT = LSN_AT + 8,
    LISTING_SIZE = 8,
    TABLE_SIZE = LISTING_SIZE + 8,

    MIN_TIMEOUT_MS = 3000,
    SILENCE_MS = 60000,
    PING_MS = 100,
    READ_MESSAGES = 4096,
    /* The server writes each row on its own. Waking for each would cost more than decoding it. */
    BULK_MESSAGES = 256,
    BULK_PAUSE_US = 1000,
    MAX_VISIBLE_PAUSE_US = 20000,
};

static void destroy(void *context)
{
    struct wal_reader *reader = context;
    if (reader->session)
        sql_session_destroy(reader->session);
    if (reader->watchdog)
        postgres_stream_close(&reader->stream);
    watchdog_destroy(reader->watchdog);
    postgres_catalog_free(&reader->catalog);
    free(reader->old_writers);
    pgoutput_free(&reader->decoder);
    buffer_free(&reader->position);
    buffer_free(&reader->unseen);
    free(reader);
}

static void *create(const struct reader_options *options)
{
    struct wal_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    int64_t timeout_ms = MAX(options->origin->timeout_ms, MIN_TIMEOUT_MS);
    reader->options = reader->decoder.options = options;
    reader->decoder.holds = postgres_catalog_holds;
    reader->decoder.context = &reader->catalog;
    snprintf(reader->slot, sizeof reader->slot, "%s", options->name);
    reader->watchdog = watchdog_create();
    postgres_stream_init(&reader->stream, reader->watchdog, timeout_ms);
    if (pgoutput_init(&reader->decoder) && reader->watchdog &&
        postgres_catalog_init(&reader->catalog, options) &&
        (reader->old_writers = calloc(options->table_count + 1, sizeof *reader->old_writers)) &&
        buffer_reserve(&reader->position, TABLES_AT + options->table_count * TABLE_SIZE) &&
        (reader->session = sql_session_create(&postgres_driver, &options->origin->url, timeout_ms,
                                              reader->watchdog)))
        return reader;
    destroy(reader);
    return NULL;
}

static void interrupt(void *reader)
{
    watchdog_interrupt(((struct wal_reader *)reader)->watchdog);
}

/* ---- Positions ---- */

static void write_history(const struct wal_reader *reader, char at[LSN_AT])
{
    at = put_big(put_big(at, POSITION_VERSION, 1), reader->stream.system, 8);
    put_big(put_big(at, reader->stream.timeline, 4), reader->catalog.publication, 4);
}

/* 0 unless the position is of this stream's history. */
static uint64_t lsn_of(const struct wal_reader *reader, struct text position)
{
    char history[LSN_AT];
    write_history(reader, history);
    struct cursor wire = cursor_of(position);
    return text_equal(cursor_take(&wire, LSN_AT), (struct text){history, LSN_AT})
               ? cursor_big(&wire, 8)
               : 0;
}

static void report_commit(struct wal_reader *reader, uint64_t lsn)
{
    const struct reader_sink *sink = &reader->options->sink;
    reader->owes_commit = false;
    reader->reported_lsn = MAX(reader->reported_lsn, lsn);
    put_big(reader->position.data + LSN_AT, reader->reported_lsn, 8);
    sink->commit(sink->context, buffer_text(&reader->position));
}

/*
 * Writes a table's entry, and returns whether `position` lacks its first `size` bytes. Old writers
 * are part of the listing, so the next leader looks for them too, and their end is a change.
 */
static bool is_changed(const struct wal_reader *reader, size_t index, struct text position,
                       char entry[TABLE_SIZE], size_t size)
{
    const struct catalog_table *table = &reader->catalog.tables[index];
    uint64_t listing = hash_text(text_of(reader->options->tables[index].name),
                                 table->listing + reader->old_writers[index].may_remain);
    put_big(put_big(entry, listing, LISTING_SIZE), table->signature, 8);
    return position.size > 0 && !memmem(position.data, position.size, entry, size);
}

/* Reports the tables that the catalog has otherwise than `position`, and makes the next one. */
static bool compare_tables(struct wal_reader *reader, struct text position, struct error *error)
{
    const struct reader_options *options = reader->options;
    char entry[TABLE_SIZE];
    for (size_t i = 0; i < options->table_count; i++) {
        if (is_changed(reader, i, position, entry, LISTING_SIZE) &&
            !postgres_doubt_writers(reader, i, error))
            return false;
    }
    if (!postgres_review_writers(reader, error))
        return false;

    write_history(reader, reader->position.data);
    reader->position.size = TABLES_AT + options->table_count * TABLE_SIZE;
    for (size_t i = 0; i < options->table_count; i++) {
        if (is_changed(reader, i, position, entry, TABLE_SIZE)) {
            options->sink.table(options->sink.context, i,
                                "its definition, storage or publication has changed");
            reader->decoder.version++;
            reader->owes_commit = true;
        }
        memcpy(reader->position.data + TABLES_AT + i * TABLE_SIZE, entry, sizeof entry);
    }
    if (!reader->decoder.in_transaction)
        report_commit(reader, 0);
    return true;
}

static bool read_catalog(struct wal_reader *reader, struct error *error)
{
    reader->catalog_snapshot = reader->state.snapshot;
    return postgres_catalog_read(&reader->catalog, reader->session, reader->state.version, error) &&
           (reader->catalog.publication ||
            FAIL(error, "the publication " PUBLICATION " does not exist; run seawall check"));
}

static bool open_stream(void *context, struct text position, bool *resumed, struct error *error)
{
    struct wal_reader *reader = context;
    if (!postgres_stream_connect(&reader->stream, reader->options->url, error))
        return false;
    if (PQserverVersion(reader->stream.connection) < POSTGRES_MIN_VERSION)
        return FAIL(error, "a feed needs PostgreSQL %d or later", POSTGRES_MIN_VERSION / 10000);
    if (!postgres_read_state(reader, error) || !read_catalog(reader, error) ||
        !postgres_start_stream(reader, lsn_of(reader, position), resumed, error))
        return false;
    reader->heard_ms = clock_now_ms();
    return compare_tables(reader, *resumed ? position : TEXT(""), error);
}

static void release(void *context, struct text position)
{
    struct wal_reader *reader = context;
    reader->released_lsn = MIN(lsn_of(reader, position), reader->reported_lsn);
}

/* ---- The stream ---- */

static bool take_message(struct wal_reader *reader, struct text message, struct error *error)
{
    struct cursor wire = cursor_of(message);
    struct pgoutput *decoder = &reader->decoder;
    if (cursor_big(&wire, 1) == 'k') { /* a keepalive, with how far the server has sent */
        uint64_t lsn = cursor_big(&wire, 8);
        if (!decoder->in_transaction)
            report_commit(reader, lsn);
        return true;
    }
    cursor_take(&wire, 24);
    reader->messages++;
    enum pgoutput_result result = pgoutput_decode(decoder, cursor_rest(&wire), error);
    if (result != PGOUTPUT_COMMITTED)
        return result == PGOUTPUT_MORE;
    reader->messages = 0;
    buffer_append(&reader->unseen, (struct text){(char *)&decoder->xid, sizeof decoder->xid});
    report_commit(reader, decoder->end_lsn);
    return !reader->unseen.failed || FAIL(error, "out of memory");
}

/* Returns how many there were, or -1. */
static int take_messages(struct wal_reader *reader, struct error *error)
{
    int count = 0;
    for (struct text message; count < READ_MESSAGES; count++) {
        if (!postgres_stream_next(&reader->stream, &message, error) ||
            (message.size > 0 && !take_message(reader, message, error)))
            return -1;
        if (message.size == 0)
            break;
    }
    return count;
}

static bool has_passed_mark(void *context)
{
    const struct wal_reader *reader = context;
    return reader->reported_lsn >= reader->mark_lsn && !reader->owes_commit;
}

/* The server sends only what is flushed, and leaves what no commit needs unflushed for long. */
static bool pursue_mark(struct wal_reader *reader, int64_t now_ms, struct error *error)
{
    if (now_ms - reader->heard_ms > SILENCE_MS)
        return FAIL(error, "the server has sent nothing for %d s", SILENCE_MS / 1000);
    if (has_passed_mark(reader) || now_ms - reader->pinged_ms < PING_MS)
        return true;
    if (!postgres_read_state(reader, error))
        return false;
    if (now_ms >= reader->mark_ms)
        reader->mark_lsn = MIN(reader->mark_lsn, reader->state.flushed_lsn);
    return postgres_ping(reader, error);
}

static enum reader_progress read_stream(void *context, int wait_ms, struct error *error)
{
    struct wal_reader *reader = context;
    int count = take_messages(reader, error);
    if (count == 0)
        count = postgres_stream_receive(&reader->stream, wait_ms, error)
                    ? take_messages(reader, error)
                    : -1;
    if (count > 0 && count < BULK_MESSAGES / 16 && reader->messages > BULK_MESSAGES)
        usleep(BULK_PAUSE_US);
    int64_t now_ms = clock_now_ms();
    if (count > 0)
        reader->heard_ms = now_ms;
    if (count < 0 || !pursue_mark(reader, now_ms, error))
        return READER_FAILED;
    return count > 0 ? READER_BUSY : READER_IDLE;
}

static bool mark(void *context, struct error *error)
{
    struct wal_reader *reader = context;
    const struct postgres_state *state = &reader->state;
    uint32_t publication = reader->catalog.publication;
    if (!postgres_read_state(reader, error))
        return false;
    if (state->slot_user != PQbackendPID(reader->stream.connection) || state->is_slot_lost)
        return FAIL(error, "the database that loads use does not have the feed's slot");
    if (!reader->is_temporary && !state->bounds_slots)
        return FAIL(error, "max_slot_wal_keep_size no longer bounds the slot");
    if (state->has_idle_slot)
        return FAIL(error, "it is going back to the permanent slot, which has become free");
    reader->mark_lsn = state->inserted_lsn;
    reader->mark_ms = clock_now_ms() + state->flush_ms;

    if (state->snapshot != reader->catalog_snapshot && !read_catalog(reader, error))
        return false;
    if (reader->catalog.publication != publication)
        return FAIL(error, "the publication " PUBLICATION " was replaced");
    return compare_tables(reader, buffer_text(&reader->position), error) &&
           postgres_ping(reader, error);
}

/* ---- Visibility ---- */

static bool take_snapshot(void *context, const char *const *row)
{
    struct wal_reader *reader = context;
    uint32_t *xids = (void *)reader->unseen.data;
    size_t kept = 0;
    for (size_t i = 0; i < reader->unseen.size / sizeof *xids; i++) {
        if (!snapshot_sees(row[0], xids[i]))
            xids[kept++] = xids[i];
    }
    reader->unseen.size = kept * sizeof *xids;
    reader->awaits_start &= xid_precedes(snapshot_oldest(row[0]), reader->start_xid);
    return true;
}

static bool await_visible(void *context, struct error *error)
{
    struct wal_reader *reader = context;
    struct postgres_query query = {"SELECT pg_catalog.txid_current_snapshot()", NULL, 1,
                                   take_snapshot, reader};
    for (unsigned pause_us = 0; reader->unseen.size > 0 || reader->awaits_start;
         pause_us = MIN(pause_us + pause_us / 2 + 50, MAX_VISIBLE_PAUSE_US)) {
        if (pause_us > 0)
            usleep(pause_us);
        if (!postgres_query(reader->session, &query, error))
            return false;
        reader->heard_ms = clock_now_ms();
        if (reader->heard_ms - reader->pinged_ms >= 10 * PING_MS && !postgres_ping(reader, error))
            return false;
    }
    return true;
}

static bool follows(void *context, size_t table, struct error *why)
{
    const struct wal_reader *reader = context;
    struct error remedy;
    if (reader->catalog.tables[table].fault == TABLE_FOLLOWED)
        return !reader->old_writers[table].may_remain ||
               FAIL(why,
                    "a transaction that wrote to table %s, perhaps before it was published, is "
                    "still open",
                    reader->options->tables[table].name);
    postgres_catalog_explain(&reader->catalog, table, why, &remedy);
    return FAIL(why, "%s; %s", why->message, remedy.message);
}

const struct reader_kind postgres_reader = {
    .create = create,
    .destroy = destroy,
    .interrupt = interrupt,
    .open = open_stream,
    .read = read_stream,
    .await_visible = await_visible,
    .mark = mark,
    .has_passed_mark = has_passed_mark,
    .follows = follows,
    .release = release,
    .check = postgres_check,
};
