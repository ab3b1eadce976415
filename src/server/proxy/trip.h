/*
 * A trip is some commands on their way to one server, and their replies. A client's trips reach
 * each server in the order of its requests. One is sent again only if Redis says that it has not
 * run.
 */
#pragma once

#include "server/proxy/shard.h"

/* What a trip's success does to the connection. */
enum effect {
    EFFECT_NONE,
    EFFECT_WATCH,
    EFFECT_UNWATCH, /* whatever the reply */
    EFFECT_TRACK,
    EFFECT_UNTRACK,
    EFFECT_MONITOR,
    EFFECT_STICK,  /* a setting that lasts until the connection ends */
    EFFECT_FOLLOW, /* SELECT or HELLO, without which the connection is of no use */
    EFFECT_SUBSCRIBE,
    EFFECT_UNSUBSCRIBE,
};

enum channel_kind {
    CHANNELS_NAMED,
    CHANNELS_MATCHED,
    CHANNELS_SHARDED,
    CHANNEL_KINDS
};

/* How a trip is to go. */
struct way {
    int slot;
    struct link *link; /* one of the client's own, instead of the slot's; it is not redirected */
    bool own;          /* on a connection that no other client uses meanwhile */
    bool patient;      /* Redis may be silent for as long as it likes */
    bool blocks;
    bool unordered;    /* outside the client's order and window, and in RESP2 */
    bool selects;      /* it leaves the connection in some other database */
    unsigned trailing; /* commands after the one whose reply is wanted */
    enum effect effect;
    enum channel_kind channels;
    size_t channel_count; /* 0 for all that the connection has */
};

struct trip {
    struct client *client; /* NULL once released */
    struct buffer reply;   /* Redis's, or errors in their place; its owner may take from it */
    bool done;
    bool is_refused;   /* Redis has said that the last command did not run */
    bool takes_pushes; /* the reply goes straight to the client, so messages may join it */

    struct way way;
    struct lane lane;
    struct link *link; /* while it is on one */
    struct list queue_link;
    size_t count, missing; /* commands, and replies still to come */
    size_t skipped;        /* how many of the first replies are dropped */
    size_t size;           /* of the commands */
    size_t begun;          /* bytes that have come of a reply that is not whole */
    uint64_t number;       /* among the client's; it takes a new one when it is extended */

    /* On a cluster. */
    unsigned tries;
    bool asks; /* the reply to ASKING comes first */
    struct buffer redirection;
    struct text request;
};

/*
 * Whether the client may send now. If not, the call is postponed, and runs again when it might. A
 * command that has this leave may send any number of trips.
 */
bool trip_clear_way(const struct call *call, const struct way *way);

/* Sends `count` commands. A failure to send is their reply. NULL when memory runs out. */
struct trip *trip_send(struct client *client, const struct way *way, struct text request,
                       size_t count, size_t skipped);

/* Adds a command to a trip that is the last on its link. */
void trip_extend(struct trip *trip, struct link *link, struct text request);

/* Empties `reply`, once its bytes have been passed on. */
void trip_forget_reply(struct trip *trip);

/* The owner has no more use for it. What was sent still runs. */
void trip_release(struct trip *trip);

/* For links. */
void trip_add_bytes(struct trip *trip, struct text bytes);
void trip_note_error(struct trip *trip, struct text frame);
void trip_end(struct trip *trip, struct link *link);
void trip_fail(struct trip *trip, bool may_have_run, const char *cause);
void trip_retry_delayed(struct proxy *proxy);
