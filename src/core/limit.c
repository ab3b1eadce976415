#include "core/limit.h"

#include "base/macro.h"

enum {
    FLOOR = 2, /* so that one stuck query does not stop all others */
    SLOW_FACTOR = 3,
    NOISE_MS = 50,
};

void limit_observe(struct limit *limit, struct usual_latency *usual, struct limit_sample sample)
{
    size_t class = MIN((size_t)(63 - __builtin_clzll(sample.keys)), COUNT_OF(usual->ms) - 1);
    double elapsed_ms = (double)sample.elapsed_ms, *usual_ms = &usual->ms[class];
    bool is_slow =
        usual->known[class] && elapsed_ms > MAX(*usual_ms * SLOW_FACTOR, *usual_ms + NOISE_MS);

    if (!sample.timed_out) {
        /* What is still slow at the floor is not slow because of this node: it is the new usual. */
        double weight = elapsed_ms < *usual_ms || limit->value <= FLOOR ? 0.25 : 0.01;
        *usual_ms += (elapsed_ms - *usual_ms) * (usual->known[class] ? weight : 1);
        usual->known[class] = true;
    }
    if (!is_slow && !sample.timed_out) {
        limit->value = MIN(limit->value + 1 / limit->value, limit->ceiling);
    } else if (sample.sent_ms >= limit->cut_ms) {
        limit->value = MAX(limit->value * 0.75, MIN(FLOOR, limit->value));
        limit->cut_ms = sample.sent_ms + sample.elapsed_ms;
    }
}

void limit_restart(struct limit *limit, int64_t now_ms)
{
    limit->value = 1;
    limit->cut_ms = now_ms;
}
