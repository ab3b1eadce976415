/*
 * The reader for MySQL and MariaDB. One connection carries the stream to the decoder; another asks
 * what is visible, where the binlog ends and what the tables look like.
 */
#include "feed/reader.h"

#include "base/clock.h"
#include "feed/binlog/barrier.h"
#include "feed/binlog/charset.h"
#include "feed/binlog/decoder.h"
#include "feed/binlog/preconditions.h"
#include "feed/binlog/stream.h"
#include "feed/binlog/survey.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 * 1024,
    /* Commits that come faster than this share a barrier, which spares the server. */
    BARRIER_PERIOD_US = 2000,
};

struct reader {
    const struct reader_options *options;
    struct watchdog *watchdog;
    struct error error; /* of both connections */
    struct server server;
    struct connection stream;
    struct charsets charsets;
    struct decoder decoder;

    struct buffer printed;
    struct place committed, mark;
    uint64_t committed_layout;
    struct place
        horizon; /* the binlog is known to reach this far, so reading to it does not wait */
    bool needs_barrier;
    int64_t barrier_us;
};

static void *create(const struct reader_options *options)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader || !(reader->watchdog = watchdog_create())) {
        free(reader);
        return NULL;
    }
    reader->options = options;
    connection_init(&reader->server.connection, reader->watchdog, &reader->error);
    connection_init(&reader->stream, reader->watchdog, &reader->error);
    reader->charsets.connection = &reader->server.connection;
    decoder_init(&reader->decoder, options,
                 (struct transcoder){charsets_convert, &reader->charsets});
    return reader;
}

static void destroy(void *context)
{
    struct reader *reader = context;
    decoder_free(&reader->decoder);
    charsets_free(&reader->charsets);
    connection_close(&reader->stream);
    server_close(&reader->server);
    buffer_free(&reader->printed);
    watchdog_destroy(reader->watchdog);
    free(reader);
}

static void interrupt(void *context)
{
    watchdog_interrupt(((struct reader *)context)->watchdog);
}

static bool pass_error(const struct reader *reader, struct error *error)
{
    *error = reader->error;
    return false;
}

static bool find_horizon(struct reader *reader)
{
    struct position end = {0};
    if (!server_find_end(&reader->server, &end))
        return false;
    if (place_is_before(end.place, reader->committed))
        return FAIL(&reader->error, "the binlog was reset");
    reader->horizon = end.place;
    return true;
}

/* Reports the position, if it is one to resume from and there is anything new to say. */
static void commit(struct reader *reader)
{
    struct decoder *decoder = &reader->decoder;
    const struct position *position = &decoder->position;
    if (decoder->state != DECODER_BETWEEN_TRANSACTIONS ||
        !(decoder->report.has_told || position->layout != reader->committed_layout ||
          place_is_before(reader->committed, position->place)))
        return;
    reader->needs_barrier |= decoder->report.has_told || decoder->needs_catalog;
    decoder->report.has_told = false;
    reader->committed = position->place;
    reader->committed_layout = position->layout;
    position_print(position, &reader->printed);
    const struct reader_sink *sink = &reader->options->sink;
    sink->commit(sink->context, reader->printed.failed ? TEXT("") : buffer_text(&reader->printed));
}

static bool await_commits(struct reader *reader)
{
    struct server *server = &reader->server;
    struct decoder *decoder = &reader->decoder;
    if (!server->is_mariadb)
        return (decoder->position.has_gtids ? barrier_await_gtids(server, &decoder->position.gtids)
                                            : barrier_await_commits(server)) &&
               find_horizon(reader);
    return barrier_await_place(server, reader->committed, &reader->horizon) &&
           (!decoder->committed_xids.failed || FAIL(&reader->error, "out of memory")) &&
           barrier_await_xids(server, buffer_text(&decoder->committed_xids));
}

static bool settle(struct reader *reader)
{
    if (!reader->needs_barrier)
        return true;
    int64_t early_us = reader->barrier_us + BARRIER_PERIOD_US - clock_now_us();
    if (early_us > 0)
        usleep((useconds_t)early_us);
    reader->barrier_us = clock_now_us();
    if (!await_commits(reader))
        return false;
    buffer_clear(&reader->decoder.committed_xids);
    reader->needs_barrier = false;
    return true;
}

static bool renew_catalog(struct reader *reader)
{
    struct catalog *catalog =
        settle(reader) ? survey_tables(&reader->server, reader->options) : NULL;
    if (!catalog || !find_horizon(reader)) {
        catalog_destroy(catalog);
        return false;
    }
    decoder_adopt(&reader->decoder, catalog, reader->horizon);
    return true;
}

/* ---- Opening ---- */

/* Reads up to the description of the first file. */
static bool begin_stream(struct reader *reader, const struct position *from,
                         enum stream_start start)
{
    struct decoder *decoder = &reader->decoder;
    decoder_rewind(decoder);
    if (!stream_open(&reader->stream, reader->options->url, &reader->server, from, start))
        return false;
    for (struct text event; decoder->state == DECODER_BETWEEN_FILES; decoder_take(decoder, event))
        if (!stream_read(&reader->stream, &event))
            return false;
    return true;
}

/* Goes on from a stream that has begun. Takes the GTIDs of `from`. */
static bool follow_from(struct reader *reader, struct position *from)
{
    struct position *position = &reader->decoder.position;
    position->server = reader->server.identity;
    position->layout = from->layout;
    position->has_gtids = from->has_gtids && reader->server.has_gtids;
    position->gtids = from->gtids;
    from->gtids.ranges = (struct buffer){0};
    reader->committed = (struct place){0};
    if (!renew_catalog(reader))
        return false;
    commit(reader);
    /* Whoever made the position waited only for the tables that it watched. */
    reader->needs_barrier = true;
    return true;
}

/* A MariaDB GTID does not say where its transaction is, so this waits for all that is logged. */
static bool await_gtids(struct server *server, const struct gtid_set *gtids)
{
    struct position end = {0};
    if (!server->is_mariadb)
        return barrier_await_gtids(server, gtids);
    return server_find_end(server, &end) && barrier_await_place(server, end.place, &end.place);
}

static bool start_at_end(struct reader *reader)
{
    struct server *server = &reader->server;
    struct position end = {.has_gtids = server->has_gtids};
    /* The GTIDs may reach beyond `end`. Once all of that is visible, the gap covers it. */
    bool ok =
        server_find_end(server, &end) &&
        (end.has_gtids ? server_find_gtids(server, &end.gtids) && await_gtids(server, &end.gtids)
                       : barrier_await_commits(server)) &&
        begin_stream(reader, &end, STREAM_AT_PLACE) && follow_from(reader, &end);
    position_free(&end);
    return ok;
}

/*
 * Whether the server has every transaction before `saved`; a lagging replica that took over has
 * not. Their keys are invalidated already, so on another server they must be visible too.
 */
static bool has_history(struct server *server, const struct position *saved, bool *has)
{
    struct gtid_set known = {0};
    *has = saved->has_gtids && server->has_gtids && saved->gtids.is_mariadb == server->is_mariadb &&
           (saved->gtids.ranges.size > 0 || saved->server == server->identity);
    bool ok = !*has || server_find_gtids(server, &known);
    *has = *has && gtid_contains(&known, &saved->gtids);
    if (ok && *has && saved->server != server->identity) {
        buffer_clear(&known.ranges);
        ok = server_find_applied_gtids(server, &known);
        *has = gtid_contains(&known, &saved->gtids);
    }
    buffer_free(&known.ranges);
    return ok;
}

/* A place is cheapest, but means something only on its own server, and only while its file is kept.
 */
static bool try_to_resume(struct reader *reader, struct position *saved, bool *resumed)
{
    struct server *server = &reader->server;
    const struct position *reached = &reader->decoder.position;
    bool is_same_server = saved->server == server->identity, has_gtids;
    if (!has_history(server, saved, &has_gtids))
        return false;
    if (server->has_gtids && !has_gtids)
        return true;
    if (is_same_server && saved->place.offset <= UINT32_MAX) {
        if (begin_stream(reader, saved, STREAM_AT_PLACE)) {
            *resumed = reached->born == saved->born;
            return true;
        }
        if (!stream_is_lost(&reader->stream))
            return false;
    }
    if (!has_gtids)
        return true;
    if (!await_gtids(server, &saved->gtids))
        return false;
    if (!begin_stream(reader, saved, STREAM_AT_GTIDS))
        return stream_is_lost(&reader->stream);
    *resumed = !is_same_server || reached->place.file > saved->place.file ||
               (reached->place.file == saved->place.file && reached->born == saved->born);
    return true;
}

static bool open_stream(void *context, struct text position, bool *resumed, struct error *error)
{
    struct reader *reader = context;
    struct position saved = {0};
    *resumed = false;
    bool ok = server_open(&reader->server, reader->options->url) &&
              preconditions_require(&reader->server) &&
              (!position_parse(&saved, position) || try_to_resume(reader, &saved, resumed)) &&
              (*resumed ? follow_from(reader, &saved) : start_at_end(reader));
    position_free(&saved);
    return ok || pass_error(reader, error);
}

/* ---- Following ---- */

/* A file was purged or damaged under the stream. Opening it there again would fail for ever. */
static bool skip_loss(struct reader *reader)
{
    log_write(reader->options->log, LOG_LEVEL_WARNING,
              "the binlog of origin %s has a gap, so its caches are cleared: %s",
              reader->options->origin->name, reader->error.message);
    report_everything(&reader->decoder.report, "a gap in the binlog");
    reader->needs_barrier = false;
    reader->mark = (struct place){0};
    return start_at_end(reader);
}

static enum reader_progress read_events(struct reader *reader)
{
    struct decoder *decoder = &reader->decoder;
    if (decoder->needs_catalog && decoder->state == DECODER_BETWEEN_TRANSACTIONS &&
        !renew_catalog(reader))
        return READER_FAILED;
    struct text event;
    for (size_t size = 0; size < READ_BYTES; size += event.size) {
        if (!stream_read(&reader->stream, &event))
            return stream_is_lost(&reader->stream) && skip_loss(reader) ? READER_IDLE
                                                                        : READER_FAILED;
        bool is_heartbeat = decoder_take(decoder, event) == EVENT_HEARTBEAT;
        if (reader->charsets.has_failed)
            return READER_FAILED;
        if (decoder->state != DECODER_BETWEEN_TRANSACTIONS && !is_heartbeat)
            continue;
        bool pauses = is_heartbeat || decoder->needs_catalog ||
                      !place_is_before(decoder->position.place, reader->horizon);
        if (pauses || decoder->report.has_told || size >= READ_BYTES / 2)
            commit(reader);
        if (pauses)
            return READER_IDLE;
    }
    return READER_BUSY;
}

/* The library cannot say whether it holds unread bytes, so heartbeats stand in for `wait_ms`. */
static enum reader_progress read_stream(void *context, int wait_ms, struct error *error)
{
    (void)wait_ms;
    enum reader_progress progress = read_events(context);
    if (progress == READER_FAILED)
        pass_error(context, error);
    return progress;
}

static bool await_visible(void *context, struct error *error)
{
    return settle(context) || pass_error(context, error);
}

static bool mark(void *context, struct error *error)
{
    struct reader *reader = context;
    if (!find_horizon(reader))
        return pass_error(reader, error);
    reader->mark = reader->horizon;
    return true;
}

static bool has_passed_mark(void *context)
{
    const struct reader *reader = context;
    return !place_is_before(reader->committed, reader->mark);
}

static bool follows(void *context, size_t index, struct error *why)
{
    const struct table *table = ((struct reader *)context)->decoder.catalog->watched[index];
    return !table->problem || FAIL(why, "%s: %s", table->problem, table->remedy);
}

static void check(void *context, const struct reader_findings *findings)
{
    struct reader *reader = context;
    preconditions_check(&reader->server, &reader->stream, reader->options, findings);
}

const struct reader_kind binlog_reader = {
    .create = create,
    .destroy = destroy,
    .interrupt = interrupt,
    .open = open_stream,
    .read = read_stream,
    .await_visible = await_visible,
    .mark = mark,
    .has_passed_mark = has_passed_mark,
    .follows = follows,
    .check = check,
};
