/* A replication connection: its commands, and then its stream of messages. For one thread. */
#pragma once

#include "config/config.h"
#include "origin/watchdog.h"

#include <libpq-fe.h>

struct postgres_stream {
    PGconn *connection;
    struct watch watch;
    int64_t timeout_ms;
    char *message; /* the last that was taken */

    uint64_t system; /* with the timeline, it names the history that positions belong to */
    uint32_t timeline;
    char database[64];
};

void postgres_stream_init(struct postgres_stream *stream, struct watchdog *watchdog,
                          int64_t timeout_ms);
void postgres_stream_close(struct postgres_stream *stream);

bool postgres_stream_connect(struct postgres_stream *stream, const struct url *url,
                             struct error *error);

/* Sends a command, for postgres_stream_result, which waits for as long as the timeout. */
bool postgres_stream_send(struct postgres_stream *stream, struct error *error, const char *format,
                          ...) PRINTF_LIKE(3);
PGresult *postgres_stream_result(struct postgres_stream *stream, struct error *error);

/* Takes in what has arrived, after waiting up to `wait_ms` for it. */
bool postgres_stream_receive(struct postgres_stream *stream, int wait_ms, struct error *error);

/* The next message that was taken in, until the next call; empty if there is none. */
bool postgres_stream_next(struct postgres_stream *stream, struct text *message,
                          struct error *error);

/* The slot may let go of all before `flushed`, if that is not 0. */
bool postgres_stream_report(struct postgres_stream *stream, uint64_t written, uint64_t flushed,
                            bool wants_reply, struct error *error);
