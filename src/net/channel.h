/*
 * A non-blocking socket, accepted or dialled, with or without TLS. It never raises SIGPIPE. One
 * thread at a time may use it. `(struct channel){.fd = fd}` is a plain one.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>
#include <sys/uio.h>

struct channel {
    int fd;
    struct ssl_st *tls; /* see net/tls.h; the handshake happens within reads and writes */
    /* After CHANNEL_WAIT: TLS needs the socket's other event before that call can go on. */
    bool read_needs_writable, write_needs_readable;
    int system_error;
    unsigned long tls_error;
};

/* What a read or write gives instead of a positive count of bytes. */
enum {
    CHANNEL_END = 0, /* the peer has closed; only from a read */
    CHANNEL_WAIT = -1,
    CHANNEL_FAILED = -2,
};

/* `size` is positive. A read that leaves room has taken all there was. */
ssize_t channel_read(struct channel *channel, void *data, size_t size);

/* After CHANNEL_WAIT, offer the same bytes again. They may have moved, and more may follow. */
ssize_t channel_write(struct channel *channel, const void *data, size_t size);

/* The same for bytes that lie in several pieces, on a channel without TLS. */
ssize_t channel_write_pieces(struct channel *channel, struct iovec *pieces, size_t count);

/* Whether a read that filled its room left bytes behind that no socket event will announce. */
bool channel_has_buffered(const struct channel *channel);

bool channel_is_handshaking(const struct channel *channel);

/* Tells the peer that nothing more will come. Reading goes on. */
bool channel_end_writing(struct channel *channel);

/* The events (EV_READ, EV_WRITE) to wait for, when there is something to read or to write. */
short channel_events(const struct channel *channel, bool reading, bool writing);

/* The cause of the last CHANNEL_FAILED. */
void channel_explain(const struct channel *channel, struct error *error);

/* Leaves `fd` at -1. Closing again does nothing. */
void channel_close(struct channel *channel);
