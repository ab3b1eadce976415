#include "core/flights.h"

#include "core/node.h"

bool flights_init(struct flights *flights)
{
    list_init(&flights->starting);
    list_init(&flights->parked);
    list_init(&flights->confirming);
    return map_init(&flights->by_key) && map_init(&flights->by_folded);
}

void flights_free(struct core *core)
{
    CORE_EACH_CACHE(cache, core) {
        LIST_EACH(flight, &cache->flights, struct flight, cache_link) {
            flight->leased = false;
            flight_end(flight);
        }
    }
    map_free(&core->flights.by_key);
    map_free(&core->flights.by_folded);
}

struct flight *flight_find(const struct core *core, struct text key, uint64_t hash)
{
    for (struct map_link *at = map_find(&core->flights.by_key, hash); at; at = map_next(at)) {
        struct flight *flight = CONTAINER_OF(at, struct flight, by_key);
        if (text_equal(flight->name.key, key))
            return flight;
    }
    return NULL;
}

void flight_enter_table(struct flight *flight)
{
    struct flights *flights = &flight->cache->core->flights;
    map_add(&flights->by_key, &flight->by_key, flight->name.hash);
    if (name_has_two_forms(&flight->name))
        map_add(&flights->by_folded, &flight->by_folded, flight->name.folded_hash);
}

void flight_leave_table(struct flight *flight)
{
    struct flights *flights = &flight->cache->core->flights;
    if (flight->overtaken)
        return;
    flight->overtaken = true;
    map_remove(&flights->by_key, &flight->by_key);
    if (name_has_two_forms(&flight->name))
        map_remove(&flights->by_folded, &flight->by_folded);
}

void flight_overtake(struct flight *flight)
{
    /* One that has only its load ahead of it has seen nothing that could be out of date. */
    if (flight->overtaken || (flight->state == FLIGHT_QUEUED && !flight->leased))
        return;
    flight->cache->metrics.overtaken_flights++;
    flight_leave_table(flight);
}

void flights_overtake_key(struct core *core, struct text folded, uint64_t hash)
{
    struct flight *flight = flight_find(core, folded, hash);
    if (flight)
        flight_overtake(flight);
    for (struct map_link *at = map_find(&core->flights.by_folded, hash), *next; at; at = next) {
        next = map_next(at);
        flight_overtake(CONTAINER_OF(at, struct flight, by_folded));
    }
}

void flights_overtake_cache(struct cache *cache)
{
    LIST_EACH(flight, &cache->flights, struct flight, cache_link)
        flight_overtake(flight);
}
