/* One connection: its socket, its back-pressure and its end. For its worker's thread only. */
#pragma once

#include "net/channel.h"
#include "server/session.h"

struct worker;

enum protocol {
    PROTOCOL_REDIS,
    PROTOCOL_HTTP,
    PROTOCOL_PROBES, /* HTTP, but only health and metrics, for anyone, and never with TLS */
    PROTOCOL_COUNT
};

enum hold {
    HOLD_NONE,
    HOLD_ON,
    HOLD_OVER, /* the time is up, and what is held goes at this turn */
};

struct client {
    enum protocol protocol;
    struct worker *worker;
    uint64_t id;
    int64_t connected_ms;
    struct list link, schedule_link, roster_link;
    struct session session;

    struct channel channel;
    struct event *readable, *writable, *timer;
    short watched; /* which of the two events are added */

    struct spool backlog; /* read, and not yet run */
    struct spool unsent;  /* while this holds anything, nothing is run */
    struct buffer held;   /* replies that wait for a miss behind them */
    size_t charge;        /* against client_memory */
    bool needs_input;     /* every whole request has been run */
    bool stalled;         /* it has taken none of `unsent` for a while */
    bool peer_ended;      /* it will send no more */
    bool lingering;       /* all is sent, and it has a moment to close first */
    enum hold hold;
};

/* For the listener's thread. Without memory, the socket stays the caller's. */
struct client *client_create(struct worker *worker, enum protocol protocol, int fd, uint64_t id);
void client_refuse(int fd, struct text reply);

void client_set_timer(struct client *client, int64_t delay_ms);

/* Each of these may free the client. */
void client_start(struct client *client);
void client_serve(struct client *client); /* takes a turn, as far as it can get */
void client_stop(struct client *client);  /* answers what has arrived, and then closes */
void client_close(struct client *client);
