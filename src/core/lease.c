#include "core/lease.h"

#include "core/node.h"

#include <stdlib.h>

enum {
    LEASE_MIN_MS = 150,
    LEASE_MAX_MS = 1000,
    POLL_FIRST_MS = 2,
    POLL_DOUBLINGS = 4,
    MAX_LOST_LEASES = 2, /* then a waiter loads for itself, so that constant writes starve nobody */
    MAX_REFUSALS = 4,
    /* Readers round an age up. Without this they would reload just before the window has ended. */
    WINDOW_SLACK_MS = 5,
};

/* Short enough that readers who wait out a dead holder still have time to load. */
static int64_t lease_ms(const struct flight *flight)
{
    return CLAMP(flight->cache->config->deadline_ms / 3, LEASE_MIN_MS, LEASE_MAX_MS);
}

static struct flight *flight_of(struct shared_op *op)
{
    return CONTAINER_OF(op, struct flight, entry.op);
}

static void drop_value(struct flight *flight)
{
    blob_release(flight->entry.value.bytes);
    flight->entry.value = (struct shared_value){0};
}

/* ---- Taking the lease ---- */

/* Even and not 0, since the fill takes the next number as the entry's version. */
uint64_t lease_new_token(struct core *core)
{
    return (random_next(&core->random) | 2) & ~UINT64_C(1);
}

static void lease_answered(struct core *core, struct shared_op *op)
{
    struct flight *flight = flight_of(op);
    if (op->status == SHARED_REFUSED && ++flight->refusals < MAX_REFUSALS) {
        lease_begin(flight);
        return;
    }
    flight->leased = op->status == SHARED_OK;
    int64_t window_ms = cache_bound_window_ms(flight->cache, flight->entry.window_ms);
    if (flight->leased && window_ms > 0)
        flight->window_end_ms = time_add(core->now_ms, window_ms);
    flight_queue(flight);
}

static void take_lease(struct flight *flight, bool keep_value)
{
    struct core *core = flight->cache->core;
    struct entry_op *entry = &flight->entry;
    flight->state = FLIGHT_LEASING;
    flight->leased_ms = core->now_ms;
    entry->token = lease_new_token(core);
    entry->tag = flight->cache->tag; /* the generation as it is before the load begins */
    entry->lease_ms = lease_ms(flight);
    entry->keep_value = keep_value;
    core_send(core, &entry->op, SHARED_LEASE, lease_answered);
}

static void wait_for_holder(struct flight *flight)
{
    struct core *core = flight->cache->core;
    if (flight->holder && flight->holder != flight->entry.version)
        flight->lost_leases++;
    flight->holder = flight->entry.version;

    if (flight->background) {
        flight_end(flight);
    } else if (flight->lost_leases >= MAX_LOST_LEASES) {
        flight_queue(flight);
    } else {
        flight->cache->metrics.lease_waits += flight->polls == 0;
        flight->state = FLIGHT_POLLING;
        timer_set(&core->timers, &flight->timer, core->now_ms + (POLL_FIRST_MS << flight->polls));
        flight->polls += flight->polls < POLL_DOUBLINGS;
    }
}

/* ---- Reading ---- */

/* Redis fences only the key itself. This does the same for its kin, and for their window. */
static void fence_value(struct flight *flight)
{
    const struct cache *cache = flight->cache;
    struct shared_value *value = &flight->entry.value;
    int64_t loaded_ms = flight->sent_ms - flight->entry.age_ms;
    int64_t end_ms = kin_window_end_ms(cache, value->fence, &flight->name);
    bool is_in_window = end_ms && loaded_ms < end_ms;
    /* A loader that had not heard of the window may have asked a replica. */
    if (!kin_are_known_since(cache, value->fence, loaded_ms) ||
        (is_in_window && !value->provisional) ||
        kin_changed_since(cache->core, value->fence, &flight->name, loaded_ms))
        drop_value(flight);
    else if (is_in_window)
        value->life_ms = MIN(value->life_ms, end_ms - loaded_ms);
}

/* Makes what use it can of the entry's value. Returns whether the flight still has to load. */
static bool use_value(struct flight *flight)
{
    struct cache *cache = flight->cache;
    const struct entry_op *entry = &flight->entry;
    struct stamp stamp =
        memory_stamp(cache, entry->value.kind == SHARED_ABSENT, flight->sent_ms - entry->age_ms,
                     entry->value.life_ms, entry->value.provisional);
    stamp.fence = entry->value.fence;
    if (!memory_may_serve(cache, &stamp)) {
        /* It may yet stand in, if the origin fails. */
        if (!flight->overtaken && !memory_find(cache, &flight->name))
            memory_put(cache, &flight->name, stamp, blob_text(entry->value.bytes));
        return true;
    }
    bool is_due = cache->core->now_ms >= (int64_t)stamp.refresh_ms;
    if (is_due)
        memory_postpone_refresh(cache, &stamp);
    flight_deliver(flight, stamp, entry->value.bytes, SOURCE_REDIS);
    return is_due && !entry->leased && flight_become_refresh(flight);
}

static void judge_entry(struct flight *flight)
{
    const struct entry_op *entry = &flight->entry;
    bool is_ours = entry->tag == flight->cache->tag;
    fence_value(flight);
    bool has_value = is_ours && entry->value.kind != SHARED_NOTHING;
    if ((has_value && !use_value(flight)) || !flight_is_wanted(flight)) {
        flight_end(flight);
        return;
    }
    drop_value(flight);
    list_splice(&flight->readers, &flight->late_readers);
    if (is_ours && entry->leased)
        wait_for_holder(flight);
    else if (guard_is_shut(flight))
        flight_queue(flight); /* to be refused, with no need of a lease */
    else
        take_lease(flight, has_value);
}

/* A new primary may lack this node's own invalidations, until a round has met it (outbox.h). */
static bool is_from_known_primary(const struct flight *flight)
{
    const struct sync *sync = &flight->cache->core->sync;
    return flight->entry.topology == sync->topology &&
           flight->topology_changes == sync->topology_changes;
}

static void read_again(struct flight *flight)
{
    drop_value(flight);
    flight->round = sync_request(flight->cache->core);
    if (++flight->refusals < MAX_REFUSALS)
        lease_begin(flight);
    else
        flight_queue(flight);
}

static void confirm_read(struct flight *flight)
{
    struct core *core = flight->cache->core;
    if (flight->cache->is_retired) {
        flight_end(flight); /* its origin may be gone, and its round may never come */
    } else if (core->sync.good_round >= flight->round) {
        if (is_from_known_primary(flight))
            judge_entry(flight);
        else
            read_again(flight);
    } else if (core->sync.ended_round >= flight->round) {
        drop_value(flight);
        flight_queue(flight);
    } else {
        flight->state = FLIGHT_CONFIRMING;
        list_append(&core->flights.confirming, &flight->link);
    }
}

void lease_confirm_reads(struct core *core)
{
    struct list waiting;
    list_init(&waiting);
    list_splice(&waiting, &core->flights.confirming);
    LIST_EACH(flight, &waiting, struct flight, link) {
        list_remove(&flight->link);
        confirm_read(flight);
    }
}

static void read_answered(struct core *core, struct shared_op *op)
{
    (void)core;
    if (op->status == SHARED_OK)
        confirm_read(flight_of(op));
    else
        flight_queue(flight_of(op));
}

void lease_begin(struct flight *flight)
{
    struct cache *cache = flight->cache;
    struct core *core = cache->core;
    enum outbox_hold hold = outbox_hold(cache, flight->name.folded, flight->serial);
    bool lacks_tag = core->sync.good_round < flight->round;

    if (!flight_is_wanted(flight) || hold == HOLD_BYPASS || flight->verdict == VERDICT_FLOOD ||
        (lacks_tag && core->sync.ended_round >= flight->round)) {
        flight_queue(flight);
        return;
    }
    if (hold == HOLD_WAIT || lacks_tag) {
        flight->state = FLIGHT_PARKED;
        list_append(&core->flights.parked, &flight->link);
        return;
    }

    if (cache_is_strict(cache))
        flight->round = sync_request(core);
    flight->state = FLIGHT_READING;
    flight->sent_ms = core->now_ms;
    flight->topology_changes = core->sync.topology_changes;
    flight->entry = (struct entry_op){
        .key = flight->name.folded,
        .spelling = flight->name.key,
        .max_bytes = (size_t)cache->config->max_value_bytes,
        .compress_bytes = (size_t)cache->config->compress_bytes,
    };
    core_send(core, &flight->entry.op, SHARED_GET, read_answered);
}

/* ---- Holding the lease ---- */

static void fill_answered(struct core *core, struct shared_op *op)
{
    (void)core;
    struct flight *flight = flight_of(op);
    if (op->status == SHARED_REFUSED) {
        flight->cache->metrics.refused_fills++;
        flight_overtake(flight);
    }
    flight_deliver(flight, flight->stamp, flight->entry.value.bytes, SOURCE_ORIGIN);
    flight_end(flight);
}

void lease_fill(struct flight *flight, struct blob *value, int64_t life_ms)
{
    bool absent = flight->stamp.absent, provisional = flight->stamp.provisional;
    if (provisional)
        life_ms = MIN(life_ms, flight->window_end_ms - flight->leased_ms + WINDOW_SLACK_MS);
    flight->state = FLIGHT_FILLING;
    flight->leased = false;
    flight->entry.grace_ms = absent || provisional ? 0 : flight->cache->config->stale_if_error_ms;
    flight->entry.value = (struct shared_value){
        .kind = life_ms == 0 ? SHARED_NOTHING
                : absent     ? SHARED_ABSENT
                             : SHARED_PRESENT,
        .bytes = blob_retain(value),
        .life_ms = life_ms,
        .provisional = provisional,
        .fence = flight->stamp.fence,
    };
    core_send(flight->cache->core, &flight->entry.op, SHARED_FILL, fill_answered);
}

static void renewal_answered(struct core *core, struct shared_op *op)
{
    (void)core;
    free(op);
}

void lease_send_renewal(struct core *core, struct text key, uint64_t token, int64_t length_ms)
{
    struct entry_op *entry = malloc(sizeof *entry + key.size);
    if (!entry)
        return;
    *entry = (struct entry_op){
        .key = {memcpy(entry + 1, key.data, key.size), key.size},
        .token = token,
        .lease_ms = length_ms,
    };
    core_send(core, &entry->op, SHARED_RENEW, renewal_answered);
}

static void send_renewal(struct flight *flight, int64_t length_ms)
{
    if (flight->leased)
        lease_send_renewal(flight->cache->core, flight->name.folded, flight->entry.token,
                           length_ms);
}

int64_t lease_renewal_ms(const struct flight *flight)
{
    return flight->cache->core->now_ms + lease_ms(flight) / 3;
}

void lease_renew(struct flight *flight)
{
    send_renewal(flight, lease_ms(flight));
}

void lease_release(struct flight *flight)
{
    send_renewal(flight, 0);
    flight->leased = false;
}
