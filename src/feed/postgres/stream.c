#include "feed/postgres/stream.h"

#include "base/clock.h"
#include "feed/cursor.h"
#include "origin/postgres/link.h"
#include "origin/postgres/types.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The watch always runs, so that an interruption ends any wait. */
static void set_deadline(struct postgres_stream *stream, int64_t wait_ms)
{
    watch_stop(&stream->watch);
    watch_start(&stream->watch, time_add(clock_now_ms(), wait_ms));
}

void postgres_stream_init(struct postgres_stream *stream, struct watchdog *watchdog,
                          int64_t timeout_ms)
{
    *stream = (struct postgres_stream){.timeout_ms = timeout_ms};
    watch_init(&stream->watch, watchdog);
}

void postgres_stream_close(struct postgres_stream *stream)
{
    set_deadline(stream, stream->timeout_ms);
    PQfreemem(stream->message);
    PQfinish(stream->connection);
    watch_stop(&stream->watch);
    watch_socket(&stream->watch, -1);
}

static bool fail(const struct postgres_stream *stream, const PGresult *result, struct error *error)
{
    const char *cause = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    cause = cause ? cause : PQerrorMessage(stream->connection);
    if (watch_has_expired(&stream->watch))
        cause = "the server does not answer";
    return FAIL(error, "%.*s", (int)strcspn(cause, "\n"), cause);
}

bool postgres_stream_send(struct postgres_stream *stream, struct error *error, const char *format,
                          ...)
{
    char command[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    return PQsendQuery(stream->connection, command) || fail(stream, NULL, error);
}

PGresult *postgres_stream_result(struct postgres_stream *stream, struct error *error)
{
    set_deadline(stream, stream->timeout_ms);
    PGresult *result = PQgetResult(stream->connection);
    ExecStatusType status = PQresultStatus(result);
    bool ok = status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ||
              status == PGRES_COPY_BOTH || fail(stream, result, error);
    for (PGresult *rest;
         ok && status != PGRES_COPY_BOTH && (rest = PQgetResult(stream->connection));)
        PQclear(rest);
    set_deadline(stream, TIME_NEVER);
    if (ok)
        return result;
    PQclear(result);
    return NULL;
}

static PGresult *run(struct postgres_stream *stream, const char *command, struct error *error)
{
    return postgres_stream_send(stream, error, "%s", command)
               ? postgres_stream_result(stream, error)
               : NULL;
}

bool postgres_stream_connect(struct postgres_stream *stream, const struct url *url,
                             struct error *error)
{
    set_deadline(stream, stream->timeout_ms);
    if (!(stream->connection = postgres_link_open(url, "database", &stream->watch, error)))
        return FAIL(error, "cannot connect to %s for replication: %s", url->shown, error->message);
    /* That timeout frees the slot of a node that has frozen, whatever the server's own is. */
    PGresult *result =
        run(stream,
            POSTGRES_OUTPUT_SETTINGS
            "SET statement_timeout = 0; SET lock_timeout = 0; SET wal_sender_timeout = '30s'",
            error);
    PQclear(result);
    if (!result || !(result = run(stream, "IDENTIFY_SYSTEM", error)))
        return false;
    bool ok = (PQntuples(result) == 1 && PQnfields(result) >= 4) ||
              FAIL(error, "%s is not a replication connection", url->shown);
    if (ok) {
        stream->system = strtoull(PQgetvalue(result, 0, 0), NULL, 10);
        stream->timeline = (uint32_t)strtoul(PQgetvalue(result, 0, 1), NULL, 10);
        snprintf(stream->database, sizeof stream->database, "%s", PQgetvalue(result, 0, 3));
    }
    PQclear(result);
    return ok;
}

bool postgres_stream_receive(struct postgres_stream *stream, int wait_ms, struct error *error)
{
    if (wait_ms > 0)
        poll(&(struct pollfd){.fd = PQsocket(stream->connection), .events = POLLIN}, 1, wait_ms);
    return (!watch_has_expired(&stream->watch) && PQconsumeInput(stream->connection)) ||
           fail(stream, NULL, error);
}

bool postgres_stream_next(struct postgres_stream *stream, struct text *message, struct error *error)
{
    PQfreemem(stream->message);
    int size = PQgetCopyData(stream->connection, &stream->message, true);
    *message = (struct text){stream->message, (size_t)MAX(size, 0)};
    if (size >= 0)
        return true;
    error_set(error, "the server has ended the stream");
    PQclear(postgres_stream_result(stream, error));
    return false;
}

bool postgres_stream_report(struct postgres_stream *stream, uint64_t written, uint64_t flushed,
                            bool wants_reply, struct error *error)
{
    char status[34] = "r";
    char *at = put_big(put_big(put_big(status + 1, written, 8), flushed, 8), flushed, 8);
    put_big(put_big(at, 0, 8), wants_reply, 1);
    set_deadline(stream, stream->timeout_ms);
    bool sent = (PQputCopyData(stream->connection, status, sizeof status) == 1 &&
                 PQflush(stream->connection) == 0) ||
                fail(stream, NULL, error);
    set_deadline(stream, TIME_NEVER);
    return sent;
}
