/*
 * The table of the flights that a new reader may join: at most one for each spelling of a key.
 *
 * An invalidation *overtakes* a flight: it leaves the table, so later readers start another, and it
 * stores nothing in memory. It goes on for the readers that it has, and Redis judges its fill.
 */
#pragma once

#include "core/flight.h"

struct flights {
    struct map by_key, by_folded; /* the second has only those whose two names differ */
    struct list starting, parked, confirming;
};

bool flights_init(struct flights *flights);
void flights_free(struct core *core);

struct flight *flight_find(const struct core *core, struct text key, uint64_t hash);

void flight_enter_table(struct flight *flight);

void flights_overtake_key(struct core *core, struct text folded, uint64_t hash);
void flights_overtake_cache(struct cache *cache);
void flight_overtake(struct flight *flight);

/* The same, even for one that has fetched nothing yet. */
void flight_leave_table(struct flight *flight);
