/*
 * What keeps an origin standing: its rates, its adaptive limit and its breakers.
 *
 * An origin's breaker counts queries that found it unreachable or slow. Each cache has its own for
 * queries that the origin refused, so one broken table spares the rest. A key that keeps failing
 * alone counts once, travels alone, and is tried less and less often.
 */
#pragma once

#include "core/breaker.h"
#include "core/flight.h"
#include "core/limit.h"
#include "core/rate.h"

struct origin_guard {
    struct limit limit;
    struct rate rate, fleet_rate; /* of queries */
    struct breaker breaker;
};

struct cache_guard {
    struct rate rate; /* of keys */
    struct breaker breaker;
    struct usual_latency usual;
};

/* Keys whose own queries have failed lately, by the hash of the folded key. */
struct offenders {
    struct offender {
        uint64_t hash;
        unsigned failures;
        int64_t failed_ms;
    } slots[256];
};

/* A reload may have mended the origin, so these close the breaker. */
void guard_configure_origin(struct origin_guard *guard, const struct origin_config *config,
                            int64_t now_ms);
void guard_configure_cache(struct cache_guard *guard, const struct cache_config *config,
                           int64_t now_ms);

/* Whether a breaker would refuse the flight now. */
bool guard_is_shut(const struct flight *flight);

/* Lets a flight into its queue, or fails and frees it. */
bool guard_admit(struct flight *flight);

/* Whether it is a rate that holds this cache's loads back. */
bool guard_is_rated(const struct cache *cache);

/* Learns from a query of `cache`. `first` is the flight of its first key. */
void guard_observe(struct cache *cache, const struct batch *batch, const struct flight *first);

/* An invalidated row may have been mended. */
void guard_pardon(struct core *core, uint64_t folded_hash);
