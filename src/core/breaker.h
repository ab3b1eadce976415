/*
 * A circuit breaker. It opens when a share of the latest queries were bad, and then lets one probe
 * through after each pause, until one is good.
 */
#pragma once

#include "base/error.h"
#include "config/config.h"

struct breaker {
    uint64_t outcomes; /* a bit for each, the latest lowest; set if it was bad */
    unsigned count;
    int64_t last_ms;

    bool is_open;
    int64_t opened_ms, probe_ms;
    uint64_t probed_hash;
    struct error cause; /* of the last bad query */
};

/* Whether a load of the key with this hash may go. */
bool breaker_allows(const struct breaker *breaker, const struct origin_config *origin,
                    uint64_t hash, int64_t now_ms);

/* Such a load has been let go. */
void breaker_pass(struct breaker *breaker, const struct origin_config *origin, uint64_t hash,
                  int64_t now_ms);

/* Notes how a query went: `cause` is NULL if well. Returns whether the breaker opened or closed. */
bool breaker_observe(struct breaker *breaker, const struct origin_config *origin, const char *cause,
                     int64_t sent_ms, int64_t now_ms);

/* Opens it for as long as the origin has asked. Returns whether it was closed. */
bool breaker_force(struct breaker *breaker, const char *cause, int64_t until_ms, int64_t now_ms);
