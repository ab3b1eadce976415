#include "insight/key_watch.h"

#include "base/clock.h"
#include "net/mailbox.h"

#include <stdlib.h>

enum {
    RINGS_SIZE = 2 << 20,
    LEAST_RING_SIZE = 256 << 10,
    BIG_KEYS_KEPT = 100,
    BIG_KEY_LIFE_MS = 3600000,
};

static bool admits(void *context, struct text key)
{
    const struct key_watch *watch = context;
    return watch->router && !key_is_sensitive(watch->router, key);
}

static void note_size(struct key_watch *watch, struct text key, struct big_key big)
{
    struct key_params params;
    if (!admits(watch, key))
        return;
    big.is_entry = key_route(watch->router, key, &params) != NULL;
    big.seen_ms = watch->now_ms;
    big_keys_note(watch->big, key, big);
}

static void note_scanned(struct key_watch *watch, const struct sample *sample, struct text text)
{
    if (text.size == 0) {
        big_keys_forget_plain(watch->big);
        return;
    }
    struct big_key big = {.bytes = sample->size, .elements = sample->weight};
    memcpy(big.type, text.data, sizeof big.type - 1);
    note_size(watch, (struct text){text.data + sizeof big.type, text.size - sizeof big.type}, big);
}

static void take_sample(void *context, const struct sample *sample, struct text key)
{
    struct key_watch *watch = context;
    switch (sample->kind) {
    case SAMPLE_READ:
        watch->trace->reads += sample->weight;
        /* fall through */
    case SAMPLE_PASSED:
        sketch_add(watch->hot, key, sample->weight);
        break;
    case SAMPLE_MISS:
        sketch_add(watch->missed, key, sample->weight);
        if (sample->size <= BIG_KEY_BYTES && watch->big->count > 0)
            big_keys_note(watch->big, key, (struct big_key){.bytes = sample->size});
        break;
    case SAMPLE_BIG:
        note_size(watch, key, (struct big_key){.type = "string", .bytes = sample->size});
        break;
    case SAMPLE_SCANNED:
        note_scanned(watch, sample, key);
        break;
    default:
        trace_add(watch->trace, sample, watch->now_ms);
    }
}

void key_watch_update(struct key_watch *watch)
{
    watch->now_ms = clock_now_ms();
    for (; watch->now_ms - watch->slice_ms >= SKETCH_SLICE_MS; watch->slice_ms += SKETCH_SLICE_MS) {
        sketch_advance(watch->hot);
        sketch_advance(watch->missed);
        big_keys_forget_before(watch->big, watch->now_ms - BIG_KEY_LIFE_MS);
        trace_review(watch->trace, watch->now_ms);
    }
    for (struct sampler *sampler = watch->samplers; sampler; sampler = sampler->next) {
        sampler_drain(sampler, take_sample, watch);
        sampler->trace_limit = watch->trace->limit;
    }
}

static void on_wake(void *context, struct list *nothing)
{
    (void)nothing;
    key_watch_update(context);
}

/* Without a router nothing is known to be fit to show, so nothing is. */
void key_watch_reload(struct key_watch *watch, struct config *config)
{
    if (watch->router)
        key_watch_update(watch);
    key_router_destroy(watch->router);
    config_free(watch->config);
    watch->config = config_retain(config);
    watch->router = key_router_create(config);
}

struct key_watch *key_watch_create(struct event_base *base, struct config *config)
{
    struct key_watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    key_watch_reload(watch, config);
    uint64_t seed = random_mix((uint64_t)clock_now_us() ^ (uintptr_t)watch);
    watch->slice_ms = clock_now_ms();
    watch->wake = mailbox_create(base, on_wake, watch);
    watch->hot = sketch_create(seed, admits, watch);
    watch->missed = sketch_create(seed, admits, watch);
    watch->trace = trace_create(watch->slice_ms);
    watch->big = big_keys_create(BIG_KEYS_KEPT);
    if (watch->router && watch->big && watch->wake && watch->hot && watch->missed && watch->trace)
        return watch;
    key_watch_destroy(watch);
    return NULL;
}

struct sampler *key_watch_add_sampler(struct key_watch *watch)
{
    size_t size = LEAST_RING_SIZE;
    while (2 * size * (size_t)watch->config->threads <= RINGS_SIZE)
        size *= 2;
    struct sampler *sampler = sampler_create(size, watch->wake);
    if (sampler) {
        sampler->next = watch->samplers;
        watch->samplers = sampler;
    }
    return sampler;
}

void key_watch_destroy(struct key_watch *watch)
{
    if (!watch)
        return;
    for (struct sampler *sampler; (sampler = watch->samplers); sampler_destroy(sampler))
        watch->samplers = sampler->next;
    big_keys_destroy(watch->big);
    free(watch->trace);
    sketch_destroy(watch->hot);
    sketch_destroy(watch->missed);
    mailbox_destroy(watch->wake);
    key_router_destroy(watch->router);
    config_free(watch->config);
    free(watch);
}
