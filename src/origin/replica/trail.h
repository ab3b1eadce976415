/*
 * Where a primary was at known moments of this machine's clock. A replica that has applied a
 * sample has every commit from before that sample was asked for. For any thread.
 */
#pragma once

#include "origin/replica/progress.h"

#include <pthread.h>

enum {
    TRAIL_SAMPLES = 64 /* a period's one, and a burst from many connections that open together */
};

struct trail {
    pthread_mutex_t lock;
    int64_t period_ms, due_ms;
    size_t next;
    struct sample {
        struct progress progress;
        int64_t asked_ms; /* 0 while unused */
    } samples[TRAIL_SAMPLES];
};

/* For judging lags of up to `window_ms`. It starts as zeros. */
void trail_init(struct trail *trail, int64_t window_ms);
void trail_free(struct trail *trail);

/* True for one caller a period, who is to call trail_sample. */
bool trail_claim(struct trail *trail);

/* Asks the primary now. A failure is left in its session. */
bool trail_sample(struct trail *trail, struct sql_session *primary);

struct standing {
    int64_t sampled_ms;        /* when the newest sample was asked for; 0 if there is none */
    int64_t fresh_ms;          /* the same, of the newest that it has applied */
    int64_t missed_ms;         /* of the oldest that it has not; TIME_NEVER if there is none */
    bool is_related, is_ahead; /* to and of the newest */
};

struct standing trail_compare(struct trail *trail, const struct progress *applied);
