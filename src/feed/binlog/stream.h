/* The connection on which a server sends its binlog, one event a packet. For one thread. */
#pragma once

#include "feed/binlog/server.h"

enum stream_start {
    STREAM_AT_PLACE,
    STREAM_AT_GTIDS
};

/* Closes the connection first if it is open. Whether the server agrees shows at the first read. */
bool stream_open(struct connection *stream, const struct url *url, const struct server *server,
                 const struct position *position, enum stream_start start);

/*
 * Waits for an event, which lasts until the next call. An idle server sends heartbeats, so the wait
 * is short or the connection is dead.
 */
bool stream_read(struct connection *stream, struct text *event);

/* After a failed read: whether the server cannot send its binlog from that point. */
bool stream_is_lost(struct connection *stream);
