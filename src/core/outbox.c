#include "core/outbox.h"

#include "core/answer.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    MAX_UNDELIVERED = 65536,
    MAX_DELIVERED = 65536,
    SETTLE_MS = 5000, /* by then every node has learnt of a new primary */
};

bool outbox_init(struct outbox *outbox, bool doubt)
{
    outbox->doubt = doubt;
    list_init(&outbox->travelling);
    list_init(&outbox->ready);
    list_init(&outbox->clears);
    list_init(&outbox->clearing);
    list_init(&outbox->resting);
    list_init(&outbox->delivered);
    return map_init(&outbox->holding);
}

void outbox_free(struct core *core)
{
    struct outbox *outbox = &core->outbox;
    list_splice(&outbox->ready, &outbox->clears);
    list_splice(&outbox->ready, &outbox->resting);
    list_splice(&outbox->ready, &outbox->delivered);
    LIST_EACH(notice, &outbox->ready, struct notice, link)
        free(notice);
    map_free(&outbox->holding);
}

/* ---- Holding flights back ---- */

static void hold(struct core *core, struct notice *notice)
{
    map_add(&core->outbox.holding, &notice->by_name, core_hash(core, notice->name));
    core->outbox.open++;
}

static struct notice *seek(struct map_link *at, bool is_clear, struct text name)
{
    for (; at; at = map_next(at)) {
        struct notice *notice = CONTAINER_OF(at, struct notice, by_name);
        if (notice->is_clear == is_clear && text_equal(notice->name, name))
            return notice;
    }
    return NULL;
}

#define EACH_HOLDING(item, core, is_clear, name)                                             \
    for (struct notice *item =                                                               \
             seek(map_find(&(core)->outbox.holding, core_hash(core, name)), is_clear, name); \
         item; item = seek(map_next(&item->by_name), is_clear, name))

static enum outbox_hold hold_of(const struct core *core, bool is_clear, struct text name,
                                uint64_t serial)
{
    EACH_HOLDING(notice, core, is_clear, name) {
        bool is_done = notice->voided && notice->topology_changes == core->sync.topology_changes;
        if (notice->serial <= serial && !is_done)
            return notice->undelivered ? HOLD_BYPASS : HOLD_WAIT;
    }
    return HOLD_NONE;
}

enum outbox_hold outbox_hold(const struct cache *cache, struct text folded, uint64_t serial)
{
    const struct core *core = cache->core;
    if (core->outbox.doubt)
        return HOLD_BYPASS;
    if (core->outbox.holding.count == 0)
        return HOLD_NONE;
    enum outbox_hold of_key = hold_of(core, false, folded, serial);
    enum outbox_hold of_cache = hold_of(core, true, text_of(cache->config->name), serial);
    enum outbox_hold of_all = hold_of(core, true, TEXT(""), serial);
    return MAX(of_key, MAX(of_cache, of_all));
}

/* ---- A notice's life ---- */

static struct notice *create(struct core *core, bool is_clear, struct text name, int64_t window_ms)
{
    struct notice *notice = malloc(sizeof *notice + name.size);
    if (!notice)
        return NULL;
    *notice = (struct notice){
        .is_clear = is_clear,
        .window_ms = window_ms,
        .name = {memcpy(notice + 1, name.data, name.size), name.size},
    };
    list_init(&notice->waiting);
    list_append(&core->outbox.travelling, &notice->by_age);
    list_append(&core->outbox.ready, &notice->link);
    hold(core, notice);
    return notice;
}

static void set_undelivered(struct outbox *outbox, struct notice *notice, bool undelivered)
{
    list_remove(&notice->by_age);
    outbox->undelivered -= notice->undelivered;
    notice->undelivered = undelivered;
    outbox->undelivered += notice->undelivered;
}

static void close_notice(struct core *core, struct notice *notice)
{
    list_remove(&notice->link);
    map_remove(&core->outbox.holding, &notice->by_name);
    flights_wake(core);
    set_undelivered(&core->outbox, notice, false);
    core->outbox.open--;
}

static void discard(struct core *core, struct notice *notice)
{
    close_notice(core, notice);
    free(notice);
}

/* The clear that doubt becomes covers whatever was resting. */
static void raise_doubt(struct core *core)
{
    core->outbox.doubt = true;
    LIST_EACH(notice, &core->outbox.resting, struct notice, link)
        discard(core, notice);
}

static void answer_untaken(struct cache *cache, struct request *request)
{
    if (cache_is_strict(cache))
        answer_failure(
            cache, request, ANSWER_UNAVAILABLE,
            "Redis did not take the invalidation, and the cache is strict; send it again");
    else
        flag_answer_when_set(cache->core, request);
}

void outbox_add(struct cache *cache, bool is_clear, struct text name, struct request *request)
{
    struct core *core = cache->core;
    struct notice *notice = create(core, is_clear, name, cache->config->origin->double_delete_ms);
    if (!notice) {
        answer_error(cache, request, ANSWER_OVERLOADED, NULL);
        return;
    }
    notice->cache = cache;
    notice->serial = ++core->outbox.last_serial;
    answer_later(cache, request, &notice->waiting);
}

void outbox_post(struct core *core, bool is_clear, struct text name, int64_t window_ms)
{
    struct notice *notice = create(core, is_clear, name, window_ms);
    if (notice)
        notice->serial = ++core->outbox.last_serial;
    else
        raise_doubt(core);
}

void outbox_run(struct core *core)
{
    if (!core->outbox.doubt)
        return;
    int64_t window_ms = 0;
    CORE_EACH_CACHE(cache, core)
        window_ms = MAX(window_ms, cache->config->origin->double_delete_ms);
    struct notice *notice = create(core, true, TEXT(""), window_ms);
    if (!notice)
        return;
    log_write(&core->log, LOG_LEVEL_WARNING,
              "Redis may have missed invalidations from this node: every cache will be cleared");
    set_undelivered(&core->outbox, notice, true);
    core->outbox.doubt = false;
    core->metrics.doubts++;
}

/* A filter that was taken from another node while the notice was on its way may lack its key. */
static void keep_in_filter(struct core *core, const struct notice *notice)
{
    if (!notice->is_clear)
        filter_add(core, notice->name);
}

void outbox_recall_keys(struct core *core)
{
    LIST_EACH(notice, &core->outbox.delivered, struct notice, link)
        keep_in_filter(core, notice);
}

void outbox_voided(struct core *core, struct notice *notice)
{
    notice->voided = true;
    flights_wake(core);
    list_remove(&notice->link);
    list_append(&core->outbox.ready, &notice->link);
}

static void start_over(struct core *core, struct notice *notice)
{
    notice->voided = false;
    list_remove(&notice->link);
    list_append(&core->outbox.ready, &notice->link);
}

static struct notice *take_oldest_delivered(struct outbox *outbox)
{
    struct notice *notice = LIST_FRONT(&outbox->delivered, struct notice, link);
    list_remove(&notice->link);
    outbox->delivered_count--;
    return notice;
}

void outbox_delivered(struct core *core, struct notice *notice)
{
    struct outbox *outbox = &core->outbox;
    if (notice->topology_changes != core->sync.topology_changes) {
        start_over(core, notice);
        return;
    }
    close_notice(core, notice);
    keep_in_filter(core, notice);
    LIST_EACH(request, &notice->waiting, struct request, link)
        answer_give(request, (struct answer){0}, NULL);

    notice->delivered_ms = core->now_ms;
    list_append(&outbox->delivered, &notice->link);
    if (++outbox->delivered_count > MAX_DELIVERED) {
        struct notice *oldest = take_oldest_delivered(outbox);
        outbox->forgotten_ms = oldest->delivered_ms;
        free(oldest);
    }
}

void outbox_failed(struct core *core, struct notice *notice)
{
    struct outbox *outbox = &core->outbox;
    set_undelivered(outbox, notice, true);
    flights_wake(core);
    keep_in_filter(core, notice);
    LIST_EACH(request, &notice->waiting, struct request, link)
        answer_untaken(notice->cache, request);

    EACH_HOLDING(twin, core, notice->is_clear, notice->name) {
        if (twin->resting) {
            twin->voided &= notice->voided;
            twin->topology_changes = MIN(twin->topology_changes, notice->topology_changes);
            twin->clears = MAX(twin->clears, notice->clears);
            twin->serial = MIN(twin->serial, notice->serial);
            twin->window_ms = MAX(twin->window_ms, notice->window_ms);
            discard(core, notice);
            return;
        }
    }
    notice->resting = true;
    list_remove(&notice->link);
    list_append(&outbox->resting, &notice->link);
    if (outbox->undelivered > MAX_UNDELIVERED)
        raise_doubt(core);
}

void outbox_round_succeeded(struct core *core, bool primary_changed, int64_t asked_ms)
{
    struct outbox *outbox = &core->outbox;
    int64_t settled_ms = asked_ms - SETTLE_MS;
    if (primary_changed && outbox->forgotten_ms)
        raise_doubt(core);
    if (primary_changed || outbox->forgotten_ms <= settled_ms)
        outbox->forgotten_ms = 0;

    LIST_EACH(notice, &outbox->resting, struct notice, link)
        notice->resting = false;
    list_splice(&outbox->ready, &outbox->resting);

    LIST_EACH(notice, &outbox->delivered, struct notice, link) {
        if (!primary_changed && notice->delivered_ms > settled_ms)
            break;
        take_oldest_delivered(outbox);
        if (primary_changed) {
            hold(core, notice);
            set_undelivered(outbox, notice, true);
            start_over(core, notice);
        } else {
            free(notice);
        }
    }
}
