/*
 * Opens a TCP connection without blocking the event loop, whose thread alone may call this. A name
 * goes to the system's resolver each time, and its addresses are tried in turn.
 */
#pragma once

#include "base/text.h"

struct event_base;
struct dial;

struct endpoint {
    char host[256]; /* a name, or a numeric address without brackets */
    uint16_t port;
};

/* Fails if the host is empty or too long, or the port is out of range. */
bool endpoint_set(struct endpoint *endpoint, struct text host, int64_t port);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* Gets a non-blocking socket, or -1 and the cause. The dial has been freed. */
typedef void dial_receiver(void *context, int fd, const char *cause);

/* Never calls `receive` itself. Each address gets `timeout_ms`. NULL sets errno. */
struct dial *dial_start(struct event_base *base, const struct endpoint *endpoint,
                        int64_t timeout_ms, dial_receiver *receive, void *context);

/* Accepts NULL. */
void dial_cancel(struct dial *dial);
