#include "feed/inspect.h"

#include "feed/feed.h"

struct inspection {
    const struct origin_config *origin;
    const struct log *findings;
    size_t faults;
};

static void add(void *context, enum log_level level, const char *problem, const char *remedy)
{
    struct inspection *inspection = context;
    inspection->faults += level != LOG_LEVEL_INFO;
    log_write(inspection->findings, level, "feed of origin '%s': %s%s%s", inspection->origin->name,
              problem, remedy ? ". To mend it: " : "", remedy ? remedy : "");
}

void feed_inspect_unwatched(const struct config *config, const struct origin_config *origin,
                            const struct log *findings)
{
    for (size_t i = 0; origin->feed.enabled && i < config->cache_count; i++) {
        const struct cache_config *cache = &config->caches[i];
        if (cache->origin == origin && cache->watch.count == 0 && !cache->watch.is_off)
            log_write(findings, LOG_LEVEL_WARNING,
                      "cache '%s' has a query and no watch, so the feed never invalidates it; list "
                      "its tables under `watch`, or write `watch: off` and keep sending DEL",
                      cache->name);
    }
}

void feed_inspect(const struct config *config, bool offline, const struct log *findings)
{
    for (size_t i = 0; i < config->origin_count; i++) {
        struct inspection inspection = {&config->origins[i], findings, 0};
        struct error error;
        feed_inspect_unwatched(config, inspection.origin, findings);
        if (!feed_is_used(config, inspection.origin))
            continue;
        struct feed *feed = feed_create(config, inspection.origin, findings, &error);
        if (!feed)
            log_write(findings, LOG_LEVEL_ERROR, "%s", error.message);
        if (feed && !offline)
            feed_check(feed, &(struct reader_findings){add, &inspection});
        if (feed && !offline && inspection.faults == 0)
            add(&inspection, LOG_LEVEL_INFO, "it can follow every watched table", NULL);
        feed_destroy(feed);
    }
}
