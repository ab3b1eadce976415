#include "redis/tracker.h"

#include "base/clock.h"
#include "base/hash.h"
#include "net/alarm.h"
#include "redis/command.h"

#include <stdlib.h>

enum {
    REQUEST_REPLIES = 3
};

struct ear {
    struct peer_group group; /* its own, so that the peer leads here */
    struct tracker *tracker;
    struct peer *peer;
    struct list link;
    bool is_granted, is_wanted;
    int64_t asked_ms, earlier_asked_ms, confirmed_ms;
    uint64_t swaps; /* a digest of the server's count of SWAPDB, which it announces to nobody */
};

struct tracker {
    struct peer_group group;
    struct topology *topology;
    struct tracker_news news;
    struct buffer request; /* empty if there is nothing to hear */
    struct list ears;
    bool hears;
    uint64_t digest;
    int64_t confirmed_ms;
};

/* ---- Asking for tracking ---- */

/* Redis refuses prefixes that overlap. Of two that are equal, the first stays. */
static bool is_covered(const struct config *config, size_t index)
{
    struct text own = config->asides[index].literals[0];
    for (size_t i = 0; i < config->aside_count; i++) {
        struct text other = config->asides[i].literals[0];
        if (text_is_between(own, other, TEXT("")) && (other.size < own.size || i < index))
            return true;
    }
    return false;
}

static void write_request(const struct config *config, struct buffer *out)
{
    size_t prefixes = 0;
    for (size_t i = 0; i < config->aside_count; i++)
        prefixes += !is_covered(config, i);
    REDIS_WRITE(out, "HELLO", "3");
    REDIS_WRITE(out, "INFO", "commandstats");
    /* It comes last, so that no push falls among the replies. */
    static const char *const words[] = {"CLIENT", "TRACKING", "ON", "BCAST"};
    resp_write_array(out, COUNT_OF(words) + 2 * prefixes);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        resp_write_string(out, words[i]);
    for (size_t i = 0; i < config->aside_count; i++) {
        if (is_covered(config, i))
            continue;
        resp_write_string(out, "PREFIX");
        resp_write_bulk(out, config->asides[i].literals[0]);
    }
}

static bool is_granted(struct text replies, struct error *error)
{
    while (replies.size > 0) {
        struct text whole = reply_take(&replies);
        struct reply reply = reply_next(&whole);
        if (reply.type == '-')
            return FAIL(error, "%s", REDIS_ERROR_SHOW(reply));
    }
    return true;
}

/* ---- One ear ---- */

static struct ear *ear_of(const struct peer *peer)
{
    return CONTAINER_OF((void *)(uintptr_t)peer->group, struct ear, group);
}

static void lose(struct tracker *tracker)
{
    tracker->news.lost(tracker->news.context);
}

static unsigned ask(const struct peer *peer, struct buffer *out)
{
    struct ear *ear = ear_of(peer);
    ear->earlier_asked_ms = peer->established ? ear->asked_ms : 0;
    ear->asked_ms = clock_now_ms();
    if (peer->established) {
        REDIS_WRITE(out, "INFO", "commandstats");
        return 1;
    }
    buffer_append(out, buffer_text(&ear->tracker->request));
    out->failed |= ear->tracker->request.failed;
    return REQUEST_REPLIES;
}

static bool learn(struct peer *peer, struct text replies, struct error *error)
{
    struct ear *ear = ear_of(peer);
    if (!peer->established) {
        ear->is_granted = is_granted(replies, error);
        if (!ear->is_granted)
            log_write(peer->group->log, LOG_LEVEL_WARNING,
                      "Redis at %s:%u gives no client tracking, so aside caches keep no copies: %s",
                      peer->endpoint.host, peer->endpoint.port, error->message);
        reply_take(&replies);
    }
    struct reply statistics = reply_next(&replies);
    if (statistics.type == '-' && ear->is_granted)
        return FAIL(error, "%s", REDIS_ERROR_SHOW(statistics));
    uint64_t swaps = hash_text(redis_info_field(statistics.text, "cmdstat_swapdb"), 0);
    if (!peer->established || swaps != ear->swaps)
        lose(ear->tracker);
    ear->swaps = swaps;
    /* Redis broadcasts after the replies of the same turn, so a reply vouches for the one before.
     */
    ear->confirmed_ms = ear->earlier_asked_ms;
    return true;
}

static void hear(struct peer *peer, struct text push)
{
    const struct tracker_news *news = &ear_of(peer)->tracker->news;
    reply_next(&push);
    if (!text_is(reply_next(&push).text, "invalidate"))
        return;
    struct reply list = reply_next(&push);
    if (list.type != '*') {
        news->lost(news->context); /* a flush */
        return;
    }
    for (int64_t left = list.number; left > 0; left -= TRACKER_KEYS_AT_ONCE) {
        struct text keys[TRACKER_KEYS_AT_ONCE];
        size_t count = (size_t)MIN(left, TRACKER_KEYS_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            keys[i] = reply_next(&push).text;
        news->changed(news->context, keys, count);
    }
}

static struct ear *ear_on(struct tracker *tracker, const struct endpoint *endpoint)
{
    static const struct peer_role role = {.ask = ask, .learn = learn, .hear = hear};
    LIST_EACH(ear, &tracker->ears, struct ear, link)
        if (endpoint_equal(&ear->peer->endpoint, endpoint))
            return ear;
    struct ear *ear = calloc(1, sizeof *ear);
    if (!ear)
        return NULL;
    ear->group = tracker->group;
    ear->tracker = tracker;
    if (!(ear->peer = peer_create(&ear->group, &role, endpoint))) {
        free(ear);
        return NULL;
    }
    list_append(&tracker->ears, &ear->link);
    return ear;
}

static void close_ear(struct ear *ear)
{
    peer_destroy(ear->peer);
    list_remove(&ear->link);
    free(ear);
}

/* ---- All of them ---- */

void tracker_review(struct tracker *tracker)
{
    const struct topology *topology = tracker->topology;
    const struct peer *primary =
        tracker->request.size > 0 ? topology_next_primary(topology, NULL) : NULL;
    bool hears = primary != NULL;
    int64_t confirmed_ms = TIME_NEVER;
    for (; primary; primary = topology_next_primary(topology, primary)) {
        struct ear *ear = ear_on(tracker, &primary->endpoint);
        hears = hears && ear && ear->peer->state == PEER_UP && ear->is_granted &&
                primary->state != PEER_DOWN && primary->is_primary;
        if (ear) {
            ear->is_wanted = true;
            confirmed_ms = MIN(confirmed_ms, ear->confirmed_ms);
        }
    }
    LIST_EACH(ear, &tracker->ears, struct ear, link) {
        if (ear->is_wanted)
            ear->is_wanted = false;
        else
            close_ear(ear);
    }

    uint64_t digest = topology_digest(topology);
    bool is_lost = hears != tracker->hears || digest != tracker->digest;
    tracker->hears = hears;
    tracker->digest = digest;
    if (is_lost)
        lose(tracker);
    if (hears && confirmed_ms > tracker->confirmed_ms) {
        tracker->confirmed_ms = confirmed_ms;
        tracker->news.confirmed(tracker->news.context, confirmed_ms);
    }
}

static void on_review(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    tracker_review(argument);
}

void tracker_configure(struct tracker *tracker, const struct config *config)
{
    struct buffer request = {0};
    if (config->aside_count > 0)
        write_request(config, &request);
    if (!tracker->hears || !text_equal(buffer_text(&request), buffer_text(&tracker->request)))
        LIST_EACH(ear, &tracker->ears, struct ear, link)
            close_ear(ear);
    buffer_free(&tracker->request);
    tracker->request = request;
    tracker_review(tracker);
}

bool tracker_hears(const struct tracker *tracker)
{
    return tracker->hears;
}

bool tracker_is_settled(const struct tracker *tracker)
{
    bool is_reviewed = true;
    LIST_EACH(ear, &tracker->ears, struct ear, link) {
        if (ear->peer->state == PEER_PENDING)
            return false;
        is_reviewed = is_reviewed && !event_pending(ear->group.changed, EV_TIMEOUT, NULL);
    }
    return tracker->hears || (is_reviewed && topology_is_settled(tracker->topology));
}

struct tracker *tracker_create(struct event_base *base, const struct redis_settings *settings,
                               struct topology *topology, const struct log *log,
                               const struct tracker_news *news)
{
    struct tracker *tracker = malloc(sizeof *tracker);
    if (!tracker)
        return NULL;
    *tracker = (struct tracker){{base, settings, log, evtimer_new(base, on_review, tracker)},
                                .topology = topology,
                                .news = *news};
    list_init(&tracker->ears);
    if (tracker->group.changed)
        return tracker;
    free(tracker);
    return NULL;
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    LIST_EACH(ear, &tracker->ears, struct ear, link)
        close_ear(ear);
    alarm_destroy(tracker->group.changed);
    buffer_free(&tracker->request);
    free(tracker);
}
