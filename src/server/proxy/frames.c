/*
 * Reads from a link: finds where each reply ends, without decoding it, and hands it to its trip.
 * A large reply is handed on as it arrives. Messages, which answer no command, go to the owner.
 */
#include "server/proxy/link.h"

#include "server/client.h"
#include "server/worker.h"

#include <ctype.h>

enum {
    STREAM_SIZE = 32 << 10
};

static bool is_subscription(const struct trip *trip)
{
    return trip && (trip->way.effect == EFFECT_SUBSCRIBE || trip->way.effect == EFFECT_UNSUBSCRIBE);
}

/* `start` has at least two bytes. In RESP2, a subscribed link carries no other command. */
static inline bool is_push(const struct link *link, const struct trip *trip, const char *start)
{
    if (start[0] == '*')
        return !link->resp3 && (is_subscription(trip) || link_is_subscribed(link));
    return start[0] == '>' ||
           (link->monitoring && start[0] == '+' && isdigit((unsigned char)start[1]));
}

static void apply_effect(struct link *link, struct trip *trip, struct text frame)
{
    bool succeeded = frame.data[0] != '-';
    enum effect effect = trip->way.effect;
    link->watching =
        (link->watching || (succeeded && effect == EFFECT_WATCH)) && effect != EFFECT_UNWATCH;
    if (succeeded && (effect == EFFECT_TRACK || effect == EFFECT_UNTRACK))
        link->tracking = effect == EFFECT_TRACK;
    if (effect == EFFECT_UNWATCH && reply_next(&frame).type == '_')
        trip->is_refused = true; /* EXEC's reply when a watched key has changed */
    link->monitoring |= succeeded && effect == EFFECT_MONITOR;
    link->sticky |= succeeded && effect == EFFECT_STICK;
    if (!succeeded && effect == EFFECT_FOLLOW)
        link_close(link, "it refused the client's database or protocol");
    if (!succeeded && effect == EFFECT_UNWATCH && trip->count == 1)
        link_close(link, "it refused UNWATCH"); /* or the next client would inherit the watch */
}

static inline void count_reply(struct link *link, struct trip *trip, size_t size)
{
    if (trip->client) {
        size_t *guess = &trip->client->session.traffic.reply_guess;
        *guess = MAX(size, *guess - *guess / 16);
    }
    trip->begun = 0;
    if (--trip->missing > 0)
        return;
    link->patient_trips -= trip->way.patient;
    trip_end(trip, link);
}

/* ---- Messages ---- */

static void pass_push(struct link *link, struct text bytes)
{
    struct trip *trip = link_head(link);
    struct traffic *traffic = &link->owner->session.traffic;
    if (trip && trip->takes_pushes && traffic->pushes.size == 0) {
        trip_add_bytes(trip, bytes);
        return;
    }
    size_t size = traffic->pushes.size;
    buffer_append(&traffic->pushes, bytes);
    traffic->held_bytes += traffic->pushes.size - size;
}

/* Whether the message confirms a change of subscriptions, and of which kind. */
static bool is_confirmation(struct text name, enum channel_kind *kind, enum effect *effect)
{
    static const char *const names[CHANNEL_KINDS][2] = {{"subscribe", "unsubscribe"},
                                                        {"psubscribe", "punsubscribe"},
                                                        {"ssubscribe", "sunsubscribe"}};
    for (*kind = 0; *kind < CHANNEL_KINDS; ++*kind) {
        *effect = text_is(name, names[*kind][0]) ? EFFECT_SUBSCRIBE : EFFECT_UNSUBSCRIBE;
        if (*effect == EFFECT_SUBSCRIBE || text_is(name, names[*kind][1]))
            return true;
    }
    return false;
}

/* Redis counts names and patterns together. The client's sharded ones may be on several links. */
static int64_t count_subscriptions(struct link *link, enum channel_kind kind, int64_t count)
{
    if (kind != CHANNELS_SHARDED) {
        enum channel_kind other = kind == CHANNELS_NAMED ? CHANNELS_MATCHED : CHANNELS_NAMED;
        link->subscriptions[kind] = count - link->subscriptions[other];
        return count;
    }
    link->subscriptions[kind] = count;
    int64_t total = 0;
    LIST_EACH(each, &link->owner->session.traffic.own_links, struct link, owner_link)
        total += each->subscriptions[kind];
    return total;
}

static void take_push(struct link *link, struct text frame)
{
    struct text rest = frame;
    enum channel_kind kind;
    enum effect effect;
    if (reply_next(&rest).number != 3 || !is_confirmation(reply_next(&rest).text, &kind, &effect)) {
        pass_push(link, frame);
        return;
    }
    reply_next(&rest);
    pass_push(link, (struct text){frame.data, frame.size - rest.size});
    char count[RESP_HEAD_SIZE];
    char *end =
        resp_put_head(count, ':', count_subscriptions(link, kind, reply_next(&rest).number));
    pass_push(link, (struct text){count, (size_t)(end - count)});

    struct trip *trip = link_head(link);
    if (!trip || trip->way.effect != effect || trip->way.channels != kind)
        return;
    bool all = trip->way.channel_count == 0;
    if (all ? link->subscriptions[kind] == 0 : --trip->way.channel_count == 0)
        count_reply(link, trip, frame.size);
}

/* ---- Replies ---- */

static inline void take_frame(struct link *link, struct text frame, size_t available)
{
    struct trip *trip = link_head(link);
    if (link->greetings > 0) {
        link_take_greeting(link, frame);
    } else if (is_push(link, trip, frame.data)) {
        if (link->owner)
            take_push(link, frame);
    } else if (!trip) {
        link_close(link, "it sent a reply to no command");
    } else if (trip->asks) {
        trip->asks = false;
    } else {
        if (frame.data[0] == '-')
            trip_note_error(trip, frame);
        if (trip->way.effect != EFFECT_NONE)
            apply_effect(link, trip, frame);
        if (!trip->reply.data && trip->missing > 1)
            buffer_reserve(&trip->reply, MIN(frame.size * trip->missing, available));
        trip_add_bytes(trip, frame);
        count_reply(link, trip, frame.size);
    }
}

/* The whole size of the string that `rest` begins with, or 0 if that is not known yet. */
static size_t string_size(struct text rest)
{
    const char *end = memchr(rest.data, '\n', MIN(rest.size, RESP_HEAD_SIZE));
    int64_t length;
    if ((rest.data[0] != '$' && rest.data[0] != '=') || !end ||
        !text_to_integer((struct text){rest.data + 1, (size_t)(end - rest.data - 2)}, &length))
        return 0;
    return (size_t)(end + 1 - rest.data + length + 2);
}

/* Goes on from the scanner's last call. Returns how much of `rest` it has handed on. */
static size_t stream(struct link *link, struct text rest)
{
    size_t used = link->scanner.size;
    link->scanner.size = 0;
    if (used == 0 && link->string_left == 0)
        link->string_left = string_size(rest);
    if (link->string_left > 0) {
        used = MIN(link->string_left, rest.size);
        link->string_left -= used;
        link->scanner.missing -= link->string_left == 0;
    }
    struct trip *trip = link_head(link);
    trip_add_bytes(trip, (struct text){rest.data, used});
    trip->begun += used;
    link->streaming = link->scanner.missing > 0;
    if (!link->streaming)
        count_reply(link, trip, trip->begun);
    return used;
}

static inline size_t advance(struct link *link, struct text rest)
{
    if (link->string_left > 0)
        return stream(link, rest);
    if (link->scanner.missing == 0)
        link->scanner = (struct reply_scanner){.missing = 1};
    enum reply_progress progress = reply_scan(&link->scanner, rest);
    if (progress == REPLY_INVALID) {
        link_close(link, "it does not answer in the Redis protocol");
        return 0;
    }
    if (progress == REPLY_WHOLE && !link->streaming) {
        take_frame(link, (struct text){rest.data, link->scanner.size}, rest.size);
        return link->scanner.size;
    }
    const struct trip *trip = link_head(link);
    bool begins =
        rest.size >= STREAM_SIZE && trip && link->greetings == 0 && !is_push(link, trip, rest.data);
    return link->streaming || begins ? stream(link, rest) : 0;
}

size_t frames_read(void *context, struct text input)
{
    struct link *link = context;
    link->quiet_ticks = 0;
    struct text rest = input;
    for (size_t used = 1; used > 0 && rest.size > 0 && !link->closed;) {
        used = advance(link, rest);
        rest = (struct text){rest.data + used, rest.size - used};
    }
    /* Other clients were scheduled when their trips ended. */
    const struct trip *trip = link_head(link);
    struct client *client = link->owner ? link->owner : trip ? trip->client : NULL;
    if (client && client->session.traffic.held_bytes > 0) {
        worker_schedule(client->worker, client);
        link_hold_back(link, client);
    }
    return input.size - rest.size;
}
