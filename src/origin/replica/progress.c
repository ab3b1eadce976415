#include "origin/replica/progress.h"

#include "base/hash.h"

struct range {
    uint64_t source;
    int64_t first, last; /* only a counter starts at 0 */
};

#define EACH_RANGE(range, progress)                                   \
    for (const struct range *range = (void *)(progress)->ranges.data; \
         (uintptr_t)range - (uintptr_t)(progress)->ranges.data < (progress)->ranges.size; range++)

/* ---- Comparing ---- */

static bool has_range(const struct progress *progress, const struct range *wanted)
{
    EACH_RANGE(range, progress) {
        if (range->source == wanted->source && range->first <= wanted->first &&
            range->last >= wanted->last)
            return true;
    }
    return false;
}

bool progress_covers(const struct progress *applied, const struct progress *wanted)
{
    EACH_RANGE(range, wanted) {
        if (!has_range(applied, range))
            return false;
    }
    return true;
}

bool progress_is_related(const struct progress *a, const struct progress *b)
{
    if (a->server && a->server == b->server)
        return false;
    EACH_RANGE(range, a) {
        if (has_range(b, &(struct range){range->source, INT64_MAX, 0}))
            return true;
    }
    return false;
}

bool progress_is_ahead(const struct progress *a, const struct progress *b)
{
    EACH_RANGE(range, b) {
        if (range->first == 0 && has_range(a, &(struct range){range->source, 0, range->last + 1}))
            return true;
    }
    return false;
}

/* ---- Reading ---- */

static struct text take_until(struct text *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->size);
    struct text part = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = part.size + (end != NULL);
    *rest = (struct text){rest->data + taken, rest->size - taken};
    return text_trim_line(part);
}

static bool add_range(struct progress *progress, struct range range, struct text last)
{
    if (!text_to_integer(last, &range.last) || range.last < range.first || range.last == INT64_MAX)
        return false;
    buffer_append(&progress->ranges, (struct text){(const char *)&range, sizeof range});
    return !progress->ranges.failed;
}

static bool parse_counter(struct progress *progress, struct text item)
{
    const char *dash = memrchr(item.data, '-', item.size);
    struct text source = {item.data, dash ? (size_t)(dash - item.data) : 0};
    return dash && add_range(progress, (struct range){.source = hash_text(source, 0)},
                             (struct text){dash + 1, item.size - source.size - 1});
}

static bool parse_set(struct progress *progress, struct text item)
{
    uint64_t uuid = hash_text(take_until(&item, ':'), 0);
    struct range range = {.source = uuid};
    while (item.size > 0) {
        struct text last = take_until(&item, ':'), first = take_until(&last, '-');
        if (!text_to_integer(first, &range.first))
            range.source = hash_text(first, uuid); /* a tag, for the numbers after it */
        else if (!add_range(progress, range, last.size > 0 ? last : first))
            return false;
    }
    return true;
}

bool progress_parse(struct progress *progress, struct text text)
{
    buffer_clear(&progress->ranges);
    while (text.size > 0) {
        struct text item = take_until(&text, ',');
        if (!(memchr(item.data, ':', item.size) ? parse_set : parse_counter)(progress, item))
            return false;
    }
    return true;
}

void progress_free(struct progress *progress)
{
    buffer_free(&progress->ranges);
}

/* ---- Asking ---- */

/* Each query gives a position, the server's name, and why the position is of no use, if so. */

/* A cluster, a database in it, and then a timeline: a promoted copy writes another history. */
#define POSTGRES_SOURCE                                            \
    "(pg_catalog.pg_control_system()).system_identifier || '.' ||" \
    " (SELECT oid FROM pg_database WHERE datname = current_database()) || '.' || "

/*
 * The insert position, since with synchronous_commit off a commit is visible before it is written.
 * At the start of a page it points past the header, where no replay ends: 40 bytes in a segment's
 * first page, and 24 in any other.
 */
static const char postgres_primary[] =
    "SELECT " POSTGRES_SOURCE "('x' || left(pg_walfile_name(lsn), 8))::bit(32)::int || '-' ||"
    " lsn - '0/0' - CASE WHEN (lsn - '0/0') % bytes_per_wal_segment = 40 THEN 40"
    " WHEN (lsn - '0/0') % wal_block_size = 24 THEN 24 ELSE 0 END, '', ''"
    " FROM pg_current_wal_insert_lsn() lsn, pg_control_init()";

static const char postgres_replica[] =
    "SELECT " POSTGRES_SOURCE "greatest(timeline_id, min_recovery_end_timeline,"
    " (SELECT received_tli FROM pg_stat_wal_receiver)) || '-' || pg_last_wal_replay_lsn() - '0/0',"
    " '', CASE WHEN pg_is_in_recovery() THEN '' ELSE 'it is not a standby' END"
    " FROM pg_control_checkpoint(), pg_control_recovery()";

/* MariaDB runs only the first comment, and MySQL only the second. */
static const char mysql_primary[] =
    "SELECT /*M! @@gtid_binlog_pos, '', IF(@@log_bin, '', 'log_bin is off') */"
    " /*!50700 @@global.gtid_executed, @@server_uuid,"
    " IF(@@gtid_mode = 'ON', '', 'gtid_mode is not ON') */";

static const char mysql_replica[] = "SELECT /*M! @@gtid_slave_pos, '', '' */"
                                    " /*!50700 @@global.gtid_executed, @@server_uuid, '' */";

static bool read_row(void *context, struct sql_session *session)
{
    struct progress *progress = context;
    struct text fault = sql_session_value(session, 2, NULL).text;
    if (fault.size > 0)
        return sql_fail(session, SQL_REFUSED, NULL, "%s", TEXT_SHOW(fault));
    struct text server = sql_session_value(session, 1, NULL).text;
    progress->server = server.size > 0 ? hash_text(server, 0) : 0;
    return progress_parse(progress, sql_session_value(session, 0, NULL).text) ||
           sql_fail(session, SQL_REFUSED, NULL, "its position cannot be read");
}

static bool ask(struct progress *progress, struct sql_session *session, const char *query)
{
    buffer_clear(&progress->ranges);
    return sql_session_run(
        session, &(struct sql_run){.text = query, .visit = read_row, .context = progress});
}

bool progress_ask_primary(void *progress, struct sql_session *session)
{
    return ask(progress, session,
               session->driver == &postgres_driver ? postgres_primary : mysql_primary);
}

bool progress_ask_replica(void *progress, struct sql_session *session)
{
    return ask(progress, session,
               session->driver == &postgres_driver ? postgres_replica : mysql_replica);
}
