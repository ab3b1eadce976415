/*
 * A connection that carries clients' commands. It is shared by all the clients of one database and
 * protocol, or lent to one for as long as that has state in it. Commands wait for its greeting, so
 * none runs in the wrong database. A link is freed only from the loop, never under its caller.
 */
#pragma once

#include "server/proxy/trip.h"

struct link {
    struct shard *shard;
    struct list member; /* in one of the shard's lists */
    struct pipeline *pipeline;
    int64_t database;
    bool resp3;
    int64_t redis_id; /* its CLIENT ID, or 0 */

    unsigned greetings; /* replies still to come */
    struct buffer held; /* commands that wait for them */
    struct list trips;
    size_t patient_trips;
    unsigned quiet_ticks;
    bool spare, retired; /* a retired link takes nothing new, and closes when it is answered */
    bool deposed, closed, ending;

    struct client *owner;
    struct list owner_link, pause_link;
    struct client *paused_for;
    bool watching, tracking, monitoring, sticky;
    int64_t subscriptions[CHANNEL_KINDS];

    /* frames.c's */
    struct reply_scanner scanner;
    bool streaming;
    size_t string_left;
};

/* The link for this lane, opened if need be; or NULL and the cause. */
struct link *link_for(struct shard *shard, struct client *client, const struct lane *lane,
                      struct error *error);

void link_send(struct link *link, struct trip *trip, struct text request, bool asking);
void link_write(struct link *link, struct text request);

static inline struct trip *link_head(const struct link *link)
{
    return LIST_FRONT(&link->trips, struct trip, queue_link);
}

static inline bool link_is_subscribed(const struct link *link)
{
    return link->subscriptions[CHANNELS_NAMED] || link->subscriptions[CHANNELS_MATCHED] ||
           link->subscriptions[CHANNELS_SHARDED];
}

/* Fails its trips soon. */
void link_close(struct link *link, const char *cause);

/* For the proxy: every TICK_MS; when its server is no longer a primary; and at the end. */
void link_tick(struct link *link);
void link_depose(struct link *link);
void link_destroy(struct link *link);

/* Gives back the client's links that hold no state, or closes them all. */
void traffic_return_links(struct traffic *traffic);
void traffic_close_links(struct traffic *traffic);

/* Between link.c and frames.c. */
size_t frames_read(void *context, struct text input);
void link_take_greeting(struct link *link, struct text frame);
void link_hold_back(struct link *link, struct client *client);
