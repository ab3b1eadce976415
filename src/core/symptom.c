#include "core/symptom.h"

#include "core/node.h"

enum {
    RECENT_S = 60,
    PILE_READERS = 8,
    SLOW_MS = 50,
    FEW_FLIGHTS = 16,
    LONE_FLIGHTS = 3,
    DOMINANCE = 4, /* among more flights, a pile has this many readers for each of them */
};

static bool is_new(struct symptoms *symptoms, enum symptom symptom, uint64_t hash, int64_t now_ms)
{
    _Atomic uint64_t *set = symptoms->recent[(hash + symptom) % COUNT_OF(symptoms->recent)];
    uint64_t entries[COUNT_OF(symptoms->recent[0])];
    uint32_t now_s = (uint32_t)(now_ms / 1000);
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        entries[i] = atomic_load_explicit(&set[i], memory_order_relaxed);
        if (entries[i] >> 32 == hash >> 32 && (int32_t)(now_s - (uint32_t)entries[i]) < RECENT_S)
            return false;
    }
    atomic_store_explicit(&set[0], hash >> 32 << 32 | now_s, memory_order_relaxed);
    for (size_t i = 1; i < COUNT_OF(entries); i++)
        atomic_store_explicit(&set[i], entries[i - 1], memory_order_relaxed);
    return true;
}

bool symptom_is_new_absence(struct symptoms *symptoms, uint64_t hash, int64_t now_ms)
{
    return is_new(symptoms, SYMPTOM_ABSENT, hash, now_ms);
}

static bool is_new_to(struct cache *cache, enum symptom symptom, struct text key, uint64_t hash)
{
    if (!is_new(&cache->core->memory.symptoms, symptom, hash, cache->core->now_ms))
        return false;
    if (!cache->config->sensitive) {
        struct culprits *culprits = &cache->culprits[symptom];
        struct culprit *culprit = &culprits->keys[culprits->next++ % COUNT_OF(culprits->keys)];
        culprit->seen_ms = cache->core->now_ms;
        culprit->size = MIN(key.size, sizeof culprit->key);
        memcpy(culprit->key, key.data, culprit->size);
    }
    return true;
}

void symptom_note_absence(struct cache *cache, struct text key, uint64_t hash)
{
    cache->metrics.absent_keys += is_new_to(cache, SYMPTOM_ABSENT, key, hash);
}

void symptom_note_join(struct flight *flight)
{
    flight->pile.joined++;
    flight->pile.rivals = MAX(flight->pile.rivals, (uint32_t)flight->cache->flight_count);
}

static void count_pile(struct flight *flight)
{
    struct cache *cache = flight->cache;
    struct pile *pile = &flight->pile;
    if (pile->joined < PILE_READERS || pile->joined == pile->counted)
        return;
    cache->metrics.piled_reads += pile->joined - pile->counted;
    cache->metrics.piled_keys +=
        is_new_to(cache, SYMPTOM_PILED, flight->name.key, flight->name.hash);
    pile->counted = pile->joined;
}

/* A cold cache's popular keys gather readers too, but among many other fetches. */
void symptom_check_pile(struct flight *flight)
{
    const struct pile *pile = &flight->pile;
    bool is_missing = flight->state >= FLIGHT_POLLING || flight->polls > 0;
    if (is_missing && flight->cache->core->now_ms - pile->began_ms >= SLOW_MS &&
        (pile->rivals <= FEW_FLIGHTS || pile->joined >= DOMINANCE * pile->rivals))
        count_pile(flight);
}

/* A key outside the sample is taken to be like the cache's last one inside it. */
static bool was_held(struct cache *cache, uint64_t hash)
{
    struct symptoms *symptoms = &cache->core->memory.symptoms;
    uint32_t *greatest = &symptoms->held[hash % COUNT_OF(symptoms->held)];
    uint32_t own = (uint32_t)(hash >> 32);
    if (own >= *greatest) {
        cache->last_was_held = own == *greatest;
        *greatest = own;
    }
    return cache->last_was_held;
}

void symptom_note_row(struct flight *flight, bool is_loaded)
{
    struct cache *cache = flight->cache;
    bool is_again = was_held(cache, flight->name.hash);
    if (!is_loaded || flight->background || flight->is_warming)
        return;
    cache->metrics.first_loads += !is_again;
    cache->metrics.reloads += is_again;
    cache->metrics.reloaded_keys +=
        is_again && is_new_to(cache, SYMPTOM_RELOADED, flight->name.key, flight->name.hash);
    if (flight->pile.rivals <= LONE_FLIGHTS)
        count_pile(flight);
}
