#include "core/flight.h"

#include "core/answer.h"
#include "core/join.h"
#include "core/lease.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    OVERDUE_MS = 250, /* how long past its limits a load may still come back and be kept */
};

/* ---- Waiting for the origin ---- */

int64_t flight_void_ms(const struct flight *flight)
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
        due_ms = MIN(MIN(due_ms, flight_void_ms(flight)), lease_renewal_ms(flight));
    timer_advance(&core->timers, &flight->timer, due_ms);
}

static void tick(struct timer *timer)
{
    struct flight *flight = CONTAINER_OF(timer, struct flight, timer);
    int64_t now_ms = flight->cache->core->now_ms;
    if (flight->state == FLIGHT_POLLING) {
        lease_begin(flight);
    } else if (now_ms < flight->give_up_ms && now_ms < flight_void_ms(flight)) {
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
    end_ms = MAX(end_ms, kin_window_end_ms(cache, cache->fence, &flight->name));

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
    flight->stamp.fence = cache->fence;
    timer_stop(&cache->core->timers, &flight->timer);
    if (flight->leased) {
        lease_fill(flight, load->value, life_ms);
    } else {
        flight_deliver(flight, flight->stamp, load->value, SOURCE_ORIGIN);
        flight_end(flight);
    }
}

/* ---- Beginning ---- */

struct flight *flight_create(struct cache *cache, const struct name *name)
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
    flight_enter_table(flight);
    list_init(&flight->readers);
    list_init(&flight->late_readers);
    list_append(&cache->flights, &flight->cache_link);
    list_append(&core->flights.starting, &flight->link);
    cache->flight_count++;
    return flight;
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
    if (kin_changed_since(cache->core, stamp.fence, &flight->name, (int64_t)stamp.loaded_ms))
        flight_overtake(flight);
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

bool flight_become_refresh(struct flight *flight)
{
    if (flight->background)
        return true;
    if (!dispatch_admit_refresh(flight))
        return false;
    /* Strict readers have no memory copy to take meanwhile, so they must not wait behind it. */
    if (cache_is_strict(flight->cache))
        join_pass_on_late_readers(flight);
    return true;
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
    join_pass_on_late_readers(flight);
    lease_release(flight);
    dispatch_forget(flight);
    timer_stop(&cache->core->timers, &flight->timer);
    list_remove(&flight->link);
    list_remove(&flight->cache_link);
    cache->flight_count--;
    blob_release(flight->entry.value.bytes);
    free(flight);
}
