/*
 * A flight is the one fetch in progress for a key on this node. It belongs to no reader.
 *
 *   STARTING -> PARKED -> READING -> CONFIRMING -> LEASING -> QUEUED -> LOADING -> FILLING
 *                            ^-------- POLLING <------'
 *
 * A node that works alone, or cannot use Redis, goes from STARTING to QUEUED. The steps at Redis
 * are in lease.c and those at the origin in dispatch.c. Readers come to it by join.h, and
 * invalidations by flights.h.
 */
#pragma once

#include "base/map.h"
#include "core/batch.h"
#include "core/filter.h"
#include "core/memory.h"
#include "core/shared.h"

enum flight_state {
    FLIGHT_STARTING,
    FLIGHT_PARKED, /* until Redis has taken an invalidation, or told the generation */
    FLIGHT_READING,
    FLIGHT_CONFIRMING, /* a strict read has its entry, and waits for the generation */
    FLIGHT_POLLING,    /* another node has the lease */
    FLIGHT_LEASING,
    FLIGHT_QUEUED,
    FLIGHT_LOADING,
    FLIGHT_FILLING,
};

struct flight {
    struct cache *cache;
    struct name name;
    enum flight_state state;
    bool overtaken;
    bool background; /* a refresh that no reader waits for */
    bool is_warming; /* only requests to warm wait for it */
    bool leased;
    enum verdict verdict;
    const struct cache_config *asker; /* whose loader waits for it, if its own origin is a loader */

    struct list readers;
    struct list late_readers; /* strict reads that came after the present fetch was sent */

    struct map_link by_key, by_folded;
    struct list cache_link;
    struct list link; /* in the list of those in its state, where there is one */
    struct timer timer;

    uint64_t serial;           /* it waits for this node's invalidations that came before it */
    uint64_t round;            /* and for the generation from this round */
    uint64_t topology_changes; /* as they stood when its read was sent */

    int64_t sent_ms;       /* when its last read or lease, or its load, began */
    int64_t leased_ms;     /* when it asked for its lease */
    int64_t window_end_ms; /* of the double-delete window in which its load began, or 0 */
    int64_t give_up_ms;    /* the hard limit of its present wait for the origin */
    size_t batch_limit;    /* after its batch has failed, the most keys in its next; else 0 */
    uint64_t holder;       /* the version of the last lease that it found */
    unsigned lost_leases, refusals, polls;

    int64_t queued_us;
    struct pile pile;

    struct stamp stamp;    /* of the value that it is filling in */
    struct entry_op entry; /* its operation at Redis */
    char bytes[];          /* of its name */
};

/* A new flight waits for flights_start. NULL without memory. */
struct flight *flight_create(struct cache *cache, const struct name *name);

void flights_start(struct core *core);

/* What parked flights wait for may have happened. */
void flights_wake(struct core *core);

/* Its readers have gone elsewhere: it ends now, or when what it has sent comes back. */
void flight_abandon(struct flight *flight);

/* ---- Steps, for join.c, lease.c and dispatch.c ---- */

static inline bool flight_is_wanted(const struct flight *flight)
{
    return flight->background || !list_is_empty(&flight->readers) ||
           !list_is_empty(&flight->late_readers);
}

/* The moment from which the load in progress is too old for a new reader, or to be kept. */
int64_t flight_void_ms(const struct flight *flight);

/* Sends it on to the origin. */
void flight_queue(struct flight *flight);
void flight_load_begins(struct flight *flight);
void flight_loaded(struct flight *flight, struct load *load);

/* Stores a value unless the flight is overtaken, and answers the readers that may take it. */
void flight_deliver(struct flight *flight, struct stamp stamp, struct blob *value,
                    enum answer_source source);

/* Makes a flight that has delivered go on as a refresh, if there is room for one. */
bool flight_become_refresh(struct flight *flight);

/* These two free the flight. Late readers of one that ends go to a new flight. */
void flight_fail(struct flight *flight, enum answer_status status, struct blob *cause);
void flight_end(struct flight *flight);
