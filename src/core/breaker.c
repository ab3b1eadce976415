#include "core/breaker.h"

enum {
    FORGET_MS = 10000 /* outcomes from before a lull this long say nothing about the present */
};

bool breaker_allows(const struct breaker *breaker, const struct origin_config *origin,
                    uint64_t hash, int64_t now_ms)
{
    if (!breaker->is_open)
        return true;
    /* Other keys get the first chance, in case the last probe's row is one that always fails. */
    bool is_repeat = hash == breaker->probed_hash;
    return now_ms >= breaker->probe_ms + (is_repeat ? origin->breaker.pause_ms : 0);
}

void breaker_pass(struct breaker *breaker, const struct origin_config *origin, uint64_t hash,
                  int64_t now_ms)
{
    if (breaker->is_open) {
        breaker->probed_hash = hash;
        breaker->probe_ms = now_ms + origin->timeout_ms + origin->breaker.pause_ms;
    }
}

bool breaker_force(struct breaker *breaker, const char *cause, int64_t until_ms, int64_t now_ms)
{
    bool was_closed = !breaker->is_open;
    *breaker = (struct breaker){.is_open = true, .opened_ms = now_ms, .probe_ms = until_ms};
    error_set(&breaker->cause, "%s", cause);
    return was_closed;
}

static bool observe_probe(struct breaker *breaker, const struct breaker_config *config,
                          const char *cause, int64_t now_ms)
{
    if (cause) {
        breaker->probe_ms = now_ms + config->pause_ms;
        error_set(&breaker->cause, "%s", cause);
    } else {
        *breaker = (struct breaker){0};
    }
    return !cause;
}

bool breaker_observe(struct breaker *breaker, const struct origin_config *origin, const char *cause,
                     int64_t sent_ms, int64_t now_ms)
{
    const struct breaker_config *config = &origin->breaker;
    if (breaker->is_open)
        return sent_ms > breaker->opened_ms && observe_probe(breaker, config, cause, now_ms);
    if (!config->enabled)
        return false;

    unsigned window = 2 * (unsigned)config->min_queries;
    breaker->count = now_ms - breaker->last_ms < FORGET_MS ? MIN(breaker->count + 1, window) : 1;
    breaker->outcomes = breaker->outcomes << 1 | (cause != NULL);
    breaker->last_ms = now_ms;
    int bad = __builtin_popcountll(breaker->outcomes << (64 - breaker->count));
    return cause && breaker->count >= config->min_queries &&
           bad >= config->failures * breaker->count &&
           breaker_force(breaker, cause, now_ms + config->pause_ms, now_ms);
}
