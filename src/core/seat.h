/* A node's part in each feed's election: the state behind lead.h. */
#pragma once

#include "base/metric.h"
#include "base/timer.h"
#include "core/shared.h"

struct config;
struct origin_config;

/* It lasts as long as the core, so that a reload never frees an operation that is out. */
struct seat {
    struct list link;
    struct core *core;
    uint64_t feed;
    bool is_wanted; /* the configuration has this feed, and the node is not stopping */
    bool is_leader, has_begun;
    int64_t abstain_until_ms;

    struct feed_op op;
    bool asking, ask_again;
    int64_t asked_ms;
    struct timer timer;

    /* From the last answer. Redis's clock was at least `redis_ms` at `answered_ms`. */
    uint64_t epoch;
    int64_t redis_ms, answered_ms;
    struct blob *stored;

    struct blob *offered; /* for the next operation */
    int64_t offered_ms;
    uint64_t gaps, failures;
};

/* A moment of a cache's feed that is confirmed once the follower has caught up with a round. */
struct feed_news {
    int64_t complete_ms; /* 0 for none */
    uint64_t round;
};

/* Makes the seats that a configuration needs. If that is not adopted, they stay idle. */
bool seats_prepare(struct core *core, const struct config *config);
void seats_configure(struct core *core);
void seats_free(struct core *core);

/* The follower has heard all that the log held at this round. */
void seats_confirm(struct core *core, uint64_t round);

bool seats_are_resigning(const struct core *core);
void seat_measure(const struct core *core, const struct origin_config *origin,
                  struct origin_metrics *metrics);

/* ---- For lead.c ---- */

struct seat *seat_find(const struct core *core, uint64_t feed);
void seat_offer(struct seat *seat, struct blob *checkpoint, int64_t complete_ms);
void seat_ask_soon(struct seat *seat);
