/*
 * The reader for SQLite, which has no stream: it notices that the file has changed. It takes no
 * lock that could fail a writer. With a write-ahead log, where readers hinder nobody, it asks
 * SQLite; otherwise it goes by the file's times, as a load waits for the writer's lock in any case.
 */
#include "base/clock.h"
#include "feed/reader.h"

#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    POLL_MS = 5,
    FINE_TICK_MS = 11, /* two writes this close may leave the same time on the file */
    COARSE_TICK_MS = 2000,
};

struct reader {
    const struct reader_options *options;
    _Atomic bool interrupted;
    struct stat file;
    char log_path[PATH_MAX + sizeof "-wal"];
    int64_t settled_ms;    /* from then on, a write changes the file's time */
    sqlite3 *database;     /* while there is a write-ahead log */
    sqlite3_stmt *version; /* its answer changes with each commit */
    int64_t last_version;
};

static void *create(const struct reader_options *options)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (reader)
        reader->options = options;
    return reader;
}

static void disconnect(struct reader *reader)
{
    sqlite3_finalize(reader->version);
    sqlite3_close(reader->database);
    reader->version = NULL;
    reader->database = NULL;
}

static void destroy(void *reader)
{
    disconnect(reader);
    free(reader);
}

static void interrupt(void *reader)
{
    ((struct reader *)reader)->interrupted = true;
}

static bool pause_until(const struct reader *reader, int64_t until_ms, struct error *error)
{
    for (int64_t left_ms; !reader->interrupted && (left_ms = until_ms - clock_now_ms()) > 0;)
        usleep((useconds_t)MIN(left_ms, POLL_MS) * 1000);
    return !reader->interrupted || FAIL(error, "interrupted");
}

static bool has_log_changed(struct reader *reader, bool *changed, struct error *error)
{
    const char *path = reader->options->url->path;
    if (!reader->database) {
        *changed = true;
        if (sqlite3_open_v2(path, &reader->database, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK ||
            sqlite3_busy_timeout(reader->database, 1000) != SQLITE_OK ||
            sqlite3_prepare_v2(reader->database, "PRAGMA data_version", -1, &reader->version,
                               NULL) != SQLITE_OK)
            return FAIL(error, "%s: %s", path, sqlite3_errmsg(reader->database));
    }
    bool ok = sqlite3_step(reader->version) == SQLITE_ROW ||
              FAIL(error, "%s: %s", path, sqlite3_errmsg(reader->database));
    int64_t version = sqlite3_column_int64(reader->version, 0);
    sqlite3_reset(reader->version);
    *changed |= version != reader->last_version;
    reader->last_version = version;
    return ok;
}

/* Sets `changed` if the database may have, since the last look. */
static bool look(struct reader *reader, bool *changed, struct error *error)
{
    const struct stat old = reader->file, *now = &reader->file;
    if (stat(reader->options->url->path, &reader->file) != 0)
        return FAIL(error, "%s: %m", reader->options->url->path);
    *changed = now->st_ino != old.st_ino || now->st_dev != old.st_dev ||
               now->st_size != old.st_size || now->st_ctim.tv_sec != old.st_ctim.tv_sec ||
               now->st_ctim.tv_nsec != old.st_ctim.tv_nsec;
    if (*changed)
        reader->settled_ms =
            clock_now_ms() + (now->st_ctim.tv_nsec ? FINE_TICK_MS : COARSE_TICK_MS);
    bool has_log = access(reader->log_path, F_OK) == 0;
    if (!has_log || now->st_ino != old.st_ino)
        disconnect(reader);
    return !has_log || has_log_changed(reader, changed, error);
}

static bool open_file(void *context, struct text position, bool *resumed, struct error *error)
{
    (void)position;
    struct reader *reader = context;
    char real[PATH_MAX];
    bool changed;
    *resumed = false;
    if (!realpath(reader->options->url->path, real))
        return FAIL(error, "%s: %m", reader->options->url->path);
    snprintf(reader->log_path, sizeof reader->log_path, "%s-wal", real);
    reader->options->sink.commit(reader->options->sink.context, TEXT(""));
    return look(reader, &changed, error);
}

static bool report(struct reader *reader, bool *changed, struct error *error)
{
    const struct reader_sink *sink = &reader->options->sink;
    if (!look(reader, changed, error))
        return false;
    for (size_t i = 0; *changed && i < reader->options->table_count; i++)
        sink->table(sink->context, i, "");
    if (*changed)
        sink->commit(sink->context, TEXT(""));
    return true;
}

static enum reader_progress read_file(void *reader, int wait_ms, struct error *error)
{
    bool changed;
    return pause_until(reader, clock_now_ms() + MIN(wait_ms, POLL_MS), error) &&
                   report(reader, &changed, error)
               ? READER_IDLE
               : READER_FAILED;
}

static bool await_visible(void *reader, struct error *error)
{
    return pause_until(reader, ((struct reader *)reader)->settled_ms, error);
}

static bool mark(void *reader, struct error *error)
{
    return report(reader, &(bool){false}, error);
}

static bool has_passed_mark(void *reader)
{
    (void)reader;
    return true;
}

static bool follows(void *reader, size_t table, struct error *why)
{
    (void)reader, (void)table, (void)why;
    return true;
}

static void check(void *reader, const struct reader_findings *findings)
{
    struct error error;
    if (!open_file(reader, TEXT(""), &(bool){false}, &error))
        findings->add(findings->context, LOG_LEVEL_ERROR, error.message, NULL);
}

const struct reader_kind sqlite_reader = {
    .create = create,
    .destroy = destroy,
    .interrupt = interrupt,
    .open = open_file,
    .read = read_file,
    .await_visible = await_visible,
    .mark = mark,
    .has_passed_mark = has_passed_mark,
    .follows = follows,
    .check = check,
};
