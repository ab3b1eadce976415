#include "core/flight.h"

#include "core/answer.h"
#include "core/lease.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    MAX_FLIGHTS = 131072, /* of one cache */
    OVERDUE_MS = 250,     /* how long past its limits a load may still come back and be kept */
};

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

/* ---- The table ---- */

struct flight *flight_find(const struct core *core, struct text key, uint64_t hash)
{
    for (struct map_link *at = map_find(&core->flights.by_key, hash); at; at = map_next(at)) {
        struct flight *flight = CONTAINER_OF(at, struct flight, by_key);
        if (text_equal(flight->name.key, key))
            return flight;
    }
    return NULL;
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

/* ---- Waiting for the origin ---- */

/* The moment from which the load in progress is too old for a new reader, or to be kept. */
static int64_t void_ms(const struct flight *flight)
{
    if (flight->state != FLIGHT_LOADING && flight->state != FLIGHT_FILLING)
        return TIME_NEVER;
    int64_t expires_ms = time_add(flight->sent_ms, flight->cache->config->ttl_ms);
    return flight->window_end_ms ? MIN(flight->window_end_ms, expires_ms) : expires_ms;
}

static void watch(struct flight *flight)
{
    struct core *core = flight->cache->core;
    int64_t due_ms = flight->give_up_ms;
    if (flight->leased)
        due_ms = MIN(MIN(due_ms, void_ms(flight)), lease_renewal_ms(flight));
    timer_advance(&core->timers, &flight->timer, due_ms);
}

static void tick(struct timer *timer)
{
    struct flight *flight = CONTAINER_OF(timer, struct flight, timer);
    int64_t now_ms = flight->cache->core->now_ms;
    if (flight->state == FLIGHT_POLLING) {
        lease_begin(flight);
    } else if (now_ms < flight->give_up_ms && now_ms < void_ms(flight)) {
        lease_renew(flight);
        watch(flight);
    } else if (flight->state == FLIGHT_QUEUED && flight->background) {
        flight_end(flight);
    } else {
        /* Let others load, here and on other nodes, in case this load never comes back. */
        lease_release(flight);
        flight_overtake(flight);
    }
}

void flight_queue(struct flight *flight)
{
    struct cache *cache = flight->cache;
    if (!flight_is_wanted(flight)) {
        flight_end(flight);
        return;
    }
    list_splice(&flight->readers, &flight->late_readers);
    if (!guard_admit(flight))
        return;
    flight->state = FLIGHT_QUEUED;
    flight->queued_us = cache->core->now_us;
    flight->give_up_ms = time_add(cache->core->now_ms, cache->config->deadline_ms);
    dispatch_add(flight);
    watch(flight);
}

void flight_load_begins(struct flight *flight)
{
    struct cache *cache = flight->cache;
    int64_t now_ms = cache->core->now_ms;
    int64_t end_ms = windows_end_ms(&cache->core->windows, flight->name.folded_hash, now_ms);
    end_ms = MAX(end_ms, MAX(cache->window_end_ms, flight->window_end_ms));

    flight->state = FLIGHT_LOADING;
    flight->sent_ms = now_ms;
    flight->window_end_ms = end_ms > now_ms ? end_ms : 0;
    flight->give_up_ms = time_add(
        now_ms, MAX(cache->config->origin->timeout_ms, cache->config->deadline_ms) + OVERDUE_MS);
    watch(flight);
}

void flight_loaded(struct flight *flight, struct load *load)
{
    struct cache *cache = flight->cache;
    const struct cache_config *config = cache->config;
    if (load->status == LOAD_INVALID)
        symptom_note_absence(cache, flight->name.key, flight->name.hash);
    if (load->status == LOAD_INVALID || load->status == LOAD_FAILED) {
        flight_fail(flight, load->status == LOAD_INVALID ? ANSWER_INVALID_KEY : ANSWER_UNAVAILABLE,
                    load->value);
        return;
    }

    bool absent = load->status == LOAD_ABSENT;
    int64_t life_ms = absent ? config->absent_ttl_ms : config->ttl_ms;
    if (life_ms != TIME_NEVER)
        life_ms -=
            random_below(&cache->core->random, (int64_t)((double)life_ms * config->jitter) + 1);
    if (load->unfenced) {
        lease_release(flight);
        flight_leave_table(flight);
    }
    bool is_empty = memory_is_empty(cache, absent, blob_text(load->value));
    if (is_empty && flight->leased && !filter_may_share_absence(cache))
        lease_release(flight);
    if (is_empty)
        filter_note_absence(cache);
    cache->metrics.absent_loads += is_empty;

    int64_t own_life_ms = life_ms;
    if (flight->window_end_ms)
        own_life_ms = MIN(life_ms, flight->window_end_ms - flight->sent_ms);
    flight->stamp =
        memory_stamp(cache, absent, flight->sent_ms, own_life_ms, flight->window_end_ms != 0);
    timer_stop(&cache->core->timers, &flight->timer);
    if (flight->leased) {
        lease_fill(flight, load->value, life_ms);
    } else {
        flight_deliver(flight, flight->stamp, load->value, SOURCE_ORIGIN);
        flight_end(flight);
    }
}

/* ---- Beginning ---- */

static struct flight *create(struct cache *cache, const struct name *name)
{
    struct core *core = cache->core;
    struct flight *flight = malloc(sizeof *flight + name_size(name));
    if (!flight)
        return NULL;
    *flight = (struct flight){
        .cache = cache,
        .timer.fire = tick,
        .serial = core->outbox.last_serial,
        .round = cache->tag_round,
        .pile.began_ms = core->now_ms,
    };
    flight->name = name_copy(name, flight->bytes);
    map_add(&core->flights.by_key, &flight->by_key, name->hash);
    if (name_has_two_forms(name))
        map_add(&core->flights.by_folded, &flight->by_folded, name->folded_hash);
    list_init(&flight->readers);
    list_init(&flight->late_readers);
    list_append(&cache->flights, &flight->cache_link);
    list_append(&core->flights.starting, &flight->link);
    cache->flight_count++;
    return flight;
}

/* A node that may have missed an invalidation trusts a load in progress no longer than a value. */
static bool is_too_old_to_join(const struct flight *flight)
{
    const struct cache *cache = flight->cache;
    int64_t now_ms = cache->core->now_ms;
    return now_ms >= void_ms(flight) ||
           (flight->state >= FLIGHT_LOADING && !memory_is_confirmed(cache) &&
            !gate_trusts(memory_gate(cache), flight->sent_ms, now_ms));
}

static void join(struct cache *cache, const struct name *name, struct request *request)
{
    struct flight *flight = flight_find(cache->core, name->key, name->hash);
    if (flight && is_too_old_to_join(flight)) {
        flight_overtake(flight);
        flight = NULL;
    }
    bool warms = request->kind == REQUEST_WARM, is_new = !flight;
    enum verdict verdict = flight  ? flight->verdict
                           : warms ? VERDICT_MAY_EXIST
                                   : filter_judge(cache, name);
    if (verdict != VERDICT_MAY_EXIST)
        symptom_note_absence(cache, name->key, name->hash);
    if (verdict == VERDICT_ABSENT) {
        answer_give(request, gate_denial(memory_gate(cache)), NULL);
        return;
    }
    if (!flight && (cache->flight_count >= MAX_FLIGHTS || !(flight = create(cache, name)))) {
        struct blob *cause = blob_printf("cache %s has no room for another fetch beside its %zu",
                                         cache->config->name, cache->flight_count);
        answer_degraded(cache, name, request, ANSWER_OVERLOADED, cause);
        blob_release(cause);
        return;
    }
    flight->verdict = verdict;
    if (!is_new && !warms)
        symptom_note_join(flight);
    if (flight->background || (flight->is_warming && !warms))
        dispatch_promote(flight, warms);
    flight->is_warming |= warms && is_new;

    enum flight_state state = flight->state;
    bool is_sent = state == FLIGHT_READING || state == FLIGHT_CONFIRMING || state >= FLIGHT_LOADING;
    struct list *list =
        is_sent && cache_is_strict(cache) ? &flight->late_readers : &flight->readers;
    request->flight = flight;
    if (list_is_empty(&request->deadline_link))
        answer_later(cache, request, list);
    else
        list_append(list, &request->link);
}

static void start_refresh(struct cache *cache, const struct name *name)
{
    if (flight_find(cache->core, name->key, name->hash))
        return;
    struct flight *flight = create(cache, name);
    if (flight && !flight_become_refresh(flight))
        flight_end(flight);
}

/* A copy of the key's value, if memory has one that may be served. It is refreshed if that is due.
 */
static struct blob *recall(struct cache *cache, const struct name *name, struct stamp *stamp)
{
    const struct store_entry *entry = memory_find(cache, name);
    struct blob *value = NULL;
    if (!entry || !memory_may_serve(cache, store_stamp(entry)) ||
        !(value = blob_copy(store_value(entry))))
        return NULL;
    *stamp = *(const struct stamp *)store_stamp(entry);
    store_touch(entry);
    if (cache->core->now_ms >= (int64_t)stamp->refresh_ms) {
        memory_postpone_refresh(cache, stamp);
        memory_put(cache, name, *stamp, blob_text(value));
        start_refresh(cache, name);
    }
    return value;
}

void flight_refresh(struct cache *cache, const struct name *name)
{
    struct stamp stamp;
    struct blob *value = recall(cache, name, &stamp);
    if (!value)
        start_refresh(cache, name);
    blob_release(value);
}

void flight_read(struct cache *cache, const struct name *name, struct request *request)
{
    bool is_read = request->kind == REQUEST_READ;
    struct stamp stamp;
    struct blob *value = recall(cache, name, &stamp);
    if (!value) {
        ++*(is_read ? &cache->metrics.misses : &cache->metrics.warmed_keys);
        join(cache, name, request);
        return;
    }
    cache->metrics.memory_hits += is_read;
    pin_consider(cache, name);
    audit_offer(cache, name, &stamp, blob_text(value));
    answer_give(request, stamp_answer(&stamp, blob_text(value), SOURCE_MEMORY, cache->core->now_ms),
                value);
    blob_release(value);
}

void flights_start(struct core *core)
{
    struct flight *flight;
    while ((flight = LIST_FRONT(&core->flights.starting, struct flight, link))) {
        list_remove(&flight->link);
        if (core->in_fleet)
            lease_begin(flight);
        else
            flight_queue(flight);
    }
}

void flights_wake(struct core *core)
{
    list_splice(&core->flights.starting, &core->flights.parked);
}

/* ---- Ending ---- */

void flight_deliver(struct flight *flight, struct stamp stamp, struct blob *value,
                    enum answer_source source)
{
    struct cache *cache = flight->cache;
    if (!flight->overtaken)
        memory_put(cache, &flight->name, stamp, blob_text(value));
    bool is_empty = memory_is_empty(cache, stamp.absent, blob_text(value));
    if (!is_empty)
        symptom_note_row(flight, source == SOURCE_ORIGIN);
    else if (!flight->background)
        symptom_note_absence(cache, flight->name.key, flight->name.hash);
    if (flight->verdict != VERDICT_MAY_EXIST && !is_empty)
        filter_add(cache->core, flight->name.folded);
    if (source == SOURCE_REDIS && !flight->overtaken)
        audit_offer(cache, &flight->name, &stamp, blob_text(value));
    struct answer answer = stamp_answer(&stamp, blob_text(value), source, cache->core->now_ms);
    struct histogram *times =
        source == SOURCE_REDIS ? &cache->metrics.redis_read_us : &cache->metrics.origin_read_us;
    LIST_EACH(request, &flight->readers, struct request, link) {
        if (request->kind == REQUEST_READ) {
            cache->metrics.redis_hits += source == SOURCE_REDIS;
            core_measure(cache->core, times, request->began_us);
        }
        answer_give(request, answer, value);
    }
}

static void pass_on_late_readers(struct flight *flight)
{
    flight_leave_table(flight);
    LIST_EACH(request, &flight->late_readers, struct request, link) {
        list_remove(&request->link);
        join(flight->cache, &flight->name, request);
    }
}

bool flight_become_refresh(struct flight *flight)
{
    if (flight->background)
        return true;
    if (!dispatch_admit_refresh(flight))
        return false;
    /* Strict readers have no memory copy to take meanwhile, so they must not wait behind it. */
    if (cache_is_strict(flight->cache))
        pass_on_late_readers(flight);
    return true;
}

void flight_expire_reader(struct flight *flight, struct request *request)
{
    struct cache *cache = flight->cache;
    enum flight_state state = flight->state;
    bool is_limited =
        state == FLIGHT_QUEUED && (flight->verdict == VERDICT_FLOOD || guard_is_rated(cache));
    const char *what = is_limited                ? "its turn under the limits on"
                       : state == FLIGHT_QUEUED  ? "a connection to"
                       : state == FLIGHT_LOADING ? "an answer from"
                       : state == FLIGHT_POLLING ? "another node's load from"
                                                 : "Redis, in front of";
    struct blob *cause =
        blob_printf("the deadline of %lld ms passed while waiting for %s origin %s",
                    (long long)cache->config->deadline_ms, what, cache->config->origin->name);
    answer_degraded(cache, &flight->name, request,
                    is_limited ? ANSWER_OVERLOADED : ANSWER_UNAVAILABLE, cause);
    blob_release(cause);
    if (state == FLIGHT_QUEUED && !flight_is_wanted(flight))
        flight_end(flight);
}

void flight_abandon(struct flight *flight)
{
    lease_release(flight);
    if (flight->state == FLIGHT_QUEUED)
        flight_end(flight);
    else
        dispatch_forget(flight);
}

void flight_fail(struct flight *flight, enum answer_status status, struct blob *cause)
{
    list_splice(&flight->readers, &flight->late_readers);
    LIST_EACH(request, &flight->readers, struct request, link) {
        if (status == ANSWER_INVALID_KEY)
            answer_error(flight->cache, request, status, cause);
        else
            answer_degraded(flight->cache, &flight->name, request, status, cause);
    }
    flight_end(flight);
}

void flight_end(struct flight *flight)
{
    struct cache *cache = flight->cache;
    symptom_check_pile(flight);
    pass_on_late_readers(flight);
    lease_release(flight);
    dispatch_forget(flight);
    timer_stop(&cache->core->timers, &flight->timer);
    list_remove(&flight->link);
    list_remove(&flight->cache_link);
    cache->flight_count--;
    blob_release(flight->entry.value.bytes);
    free(flight);
}
