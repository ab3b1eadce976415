/*
 * Hears of every change to the aside caches' keys, by Redis's client tracking in broadcast mode. It
 * keeps an *ear*, a connection that does nothing else, on each primary of a topology. For the event
 * loop's thread.
 */
#pragma once

#include "redis/topology.h"

struct tracker;

enum {
    TRACKER_KEYS_AT_ONCE = 64
};

struct tracker_news {
    void (*changed)(void *context, const struct text *keys, size_t count);
    /* Any key may have changed. */
    void (*lost)(void *context);
    /* Every change up to that moment has been told. */
    void (*confirmed)(void *context, int64_t moment_ms);
    void *context;
};

/* NULL for lack of memory. */
struct tracker *tracker_create(struct event_base *base, const struct redis_settings *settings,
                               struct topology *topology, const struct log *log,
                               const struct tracker_news *news);
void tracker_destroy(struct tracker *tracker); /* accepts NULL */

/* Listens for the keys of this configuration, which it does not keep. */
void tracker_configure(struct tracker *tracker, const struct config *config);

/* Call it whenever the topology may have changed. */
void tracker_review(struct tracker *tracker);

/* Whether it hears every primary. `lost` is told whenever this changes. */
bool tracker_hears(const struct tracker *tracker);

/* Whether each ear's first attempt has ended, well or badly. */
bool tracker_is_settled(const struct tracker *tracker);
