#include "core/join.h"

#include "core/answer.h"
#include "core/node.h"

enum {
    MAX_FLIGHTS = 131072, /* of one cache */
};

/* A node that may have missed an invalidation trusts a load in progress no longer than a value. */
static bool is_too_old_to_join(const struct flight *flight)
{
    const struct cache *cache = flight->cache;
    int64_t now_ms = cache->core->now_ms;
    return flight->state >= FLIGHT_LOADING &&
           (now_ms >= flight_void_ms(flight) ||
            kin_changed_since(cache->core, cache->fence, &flight->name, flight->sent_ms) ||
            (!memory_is_confirmed(cache) &&
             !gate_trusts(memory_gate(cache), flight->sent_ms, now_ms)));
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
    if (!flight && (cache->flight_count >= MAX_FLIGHTS || !(flight = flight_create(cache, name)))) {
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
    if (request->asker && cache->config->origin->kind == ORIGIN_LOADER)
        dispatch_nest(flight, request->asker);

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
    struct flight *flight = flight_create(cache, name);
    if (flight && !flight_become_refresh(flight))
        flight_end(flight);
}

/* A copy of the key's value, if memory has one to serve. It is refreshed if that is due. */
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

void join_refresh(struct cache *cache, const struct name *name)
{
    struct stamp stamp;
    struct blob *value = recall(cache, name, &stamp);
    if (!value)
        start_refresh(cache, name);
    blob_release(value);
}

void join_read(struct cache *cache, const struct name *name, struct request *request)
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

void join_pass_on_late_readers(struct flight *flight)
{
    flight_leave_table(flight);
    LIST_EACH(request, &flight->late_readers, struct request, link) {
        list_remove(&request->link);
        join(flight->cache, &flight->name, request);
    }
}

void join_expire(struct flight *flight, struct request *request)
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
