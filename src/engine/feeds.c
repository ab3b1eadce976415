#include "engine/feeds.h"

#include "config/change.h"
#include "feed/inspect.h"

#include <stdlib.h>

struct shared_feed {
    size_t owners;
    struct config *config; /* the one that it was made from */
    const struct origin_config *origin;
    struct feed *feed;
};

struct feeds {
    size_t count;
    struct shared_feed *items[];
};

static struct shared_feed *find_running(const struct feeds *running, const struct config *config,
                                        const struct origin_config *origin)
{
    for (size_t i = 0; running && i < running->count; i++) {
        struct shared_feed *item = running->items[i];
        if (item->origin->feed.id == origin->feed.id &&
            change_keeps_feed(item->config, item->origin, config))
            return item;
    }
    return NULL;
}

struct feeds *feeds_open(struct config *config, const struct feeds *running,
                         const struct feed_host *host, const struct log *log, struct error *error)
{
    struct feeds *feeds =
        calloc(1, sizeof *feeds + config->origin_count * sizeof(struct shared_feed *));
    bool ok = feeds || FAIL(error, "out of memory");
    for (size_t i = 0; ok && i < config->origin_count; i++) {
        const struct origin_config *origin = &config->origins[i];
        feed_inspect_unwatched(config, origin, log);
        if (!feed_is_used(config, origin))
            continue;
        struct shared_feed *item = find_running(running, config, origin);
        if (!item && !(item = calloc(1, sizeof *item))) {
            ok = FAIL(error, "out of memory");
            break;
        }
        feeds->items[feeds->count++] = item;
        if (item->owners++ > 0)
            continue;
        item->config = config_retain(config);
        item->origin = origin;
        item->feed = feed_create(config, origin, log, error);
        ok = item->feed && feed_start(item->feed, host, error);
    }
    if (ok)
        return feeds;
    feeds_close(feeds);
    return NULL;
}

void feeds_wake(const struct feeds *feeds)
{
    for (size_t i = 0; feeds && i < feeds->count; i++)
        feed_wake(feeds->items[i]->feed);
}

void feeds_close(struct feeds *feeds)
{
    for (size_t i = 0; feeds && i < feeds->count; i++) {
        struct shared_feed *item = feeds->items[i];
        if (--item->owners > 0)
            continue;
        feed_destroy(item->feed);
        config_free(item->config);
        free(item);
    }
    free(feeds);
}
