#include "origin/replica/trail.h"

#include "base/clock.h"

enum {
    SAMPLES_PER_WINDOW = 4,
    MIN_PERIOD_MS = 200,
    MAX_PERIOD_MS = 5000,
};

void trail_init(struct trail *trail, int64_t window_ms)
{
    pthread_mutex_init(&trail->lock, NULL);
    trail->period_ms = CLAMP(window_ms / SAMPLES_PER_WINDOW, MIN_PERIOD_MS, MAX_PERIOD_MS);
}

void trail_free(struct trail *trail)
{
    for (size_t i = 0; i < TRAIL_SAMPLES; i++)
        progress_free(&trail->samples[i].progress);
    pthread_mutex_destroy(&trail->lock);
}

bool trail_claim(struct trail *trail)
{
    int64_t now_ms = clock_now_ms();
    pthread_mutex_lock(&trail->lock);
    bool is_due = now_ms >= trail->due_ms;
    if (is_due)
        trail->due_ms = now_ms + trail->period_ms;
    pthread_mutex_unlock(&trail->lock);
    return is_due;
}

bool trail_sample(struct trail *trail, struct sql_session *primary)
{
    struct sample sample = {.asked_ms = clock_now_ms()};
    bool done = sql_session_work(primary, progress_ask_primary, &sample.progress);
    if (done) {
        pthread_mutex_lock(&trail->lock);
        struct sample *slot = &trail->samples[trail->next++ % TRAIL_SAMPLES], old = *slot;
        *slot = sample;
        sample = old;
        pthread_mutex_unlock(&trail->lock);
    }
    progress_free(&sample.progress);
    return done;
}

struct standing trail_compare(struct trail *trail, const struct progress *applied)
{
    struct standing standing = {.missed_ms = TIME_NEVER};
    pthread_mutex_lock(&trail->lock);
    for (size_t age = 1; age <= TRAIL_SAMPLES; age++) {
        const struct sample *sample = &trail->samples[(trail->next - age) % TRAIL_SAMPLES];
        if (sample->asked_ms > standing.sampled_ms) {
            standing.sampled_ms = sample->asked_ms;
            standing.is_related = progress_is_related(applied, &sample->progress);
            standing.is_ahead = progress_is_ahead(applied, &sample->progress);
        }
        if (sample->asked_ms <= standing.fresh_ms)
            continue;
        if (progress_covers(applied, &sample->progress))
            standing.fresh_ms = sample->asked_ms;
        else
            standing.missed_ms = MIN(standing.missed_ms, sample->asked_ms);
    }
    pthread_mutex_unlock(&trail->lock);
    return standing;
}
