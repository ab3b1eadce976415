#include "core/lead.h"

#include "core/invalidate.h"
#include "core/node.h"

enum {
    ABSTAIN_MS = 1000
};

struct lead_role lead_role(const struct core *core, uint64_t feed)
{
    const struct seat *seat = seat_find(core, feed);
    return (struct lead_role){seat->is_leader && seat->is_wanted, seat->stored};
}

static void report_keys(struct core *core, const struct lead_report *report)
{
    struct cache *cache = core_cache_named(core, text_of(report->cache->name));
    int64_t window_ms = report->cache->origin->feed.window_ms;
    if (cache) {
        cache->metrics.invalidations += report->key_count;
        cache->metrics.feed_invalidations += report->key_count;
    }
    for (const struct text *key = report->keys; key < report->keys + report->key_count; key++) {
        invalidate_key(core, *key, window_ms, CAUSE_FEED);
        if (core->in_fleet)
            outbox_post(core, false, *key, window_ms);
    }
}

static void report_clear(struct core *core, const struct cache_config *config)
{
    struct cache *cache = core_cache_named(core, text_of(config->name));
    if (cache) {
        cache->metrics.clears++;
        cache->metrics.feed_clears++;
        invalidate_cache(cache, config->origin->feed.window_ms, CAUSE_FEED);
    }
    if (core->in_fleet)
        outbox_post(core, true, text_of(config->name), config->origin->feed.window_ms);
}

uint64_t lead_report(struct core *core, const struct lead_report *report, int64_t now_ms)
{
    core->now_ms = now_ms;
    struct seat *seat = seat_find(core, report->feed);
    switch (report->kind) {
    case LEAD_KEYS:
        report_keys(core, report);
        break;
    case LEAD_CLEAR:
        report_clear(core, report->cache);
        break;
    case LEAD_CHECKPOINT:
        if (core->outbox.undelivered == 0 && !core->outbox.doubt)
            seat_offer(seat, report->checkpoint, report->complete_ms);
        break;
    case LEAD_GAP:
        seat->gaps++;
        break;
    case LEAD_FAILED:
        seat->failures++;
        seat->has_begun = true;
        break;
    case LEAD_YIELD:
        seat->abstain_until_ms = now_ms + ABSTAIN_MS;
        seat_ask_soon(seat);
        break;
    }
    return report->kind <= LEAD_CLEAR ? core->outbox.last_serial : 0;
}

bool lead_is_settled(const struct core *core, uint64_t ticket)
{
    const struct notice *oldest = LIST_FRONT(&core->outbox.travelling, struct notice, by_age);
    return !oldest || oldest->serial > ticket;
}

bool lead_is_starting(const struct core *core)
{
    LIST_EACH(seat, &core->seats, struct seat, link) {
        if (seat->is_wanted && !seat->has_begun)
            return true;
    }
    CORE_EACH_CACHE(cache, core) {
        if (cache->news.complete_ms)
            return true;
    }
    return false;
}

void lead_resign(struct core *core, int64_t now_ms)
{
    core->now_ms = now_ms;
    LIST_EACH(seat, &core->seats, struct seat, link) {
        seat->is_wanted = false;
        seat_ask_soon(seat);
    }
}
