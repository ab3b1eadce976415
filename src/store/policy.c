/*
 * S3-FIFO (Yang and others, SOSP 2023), made to adapt. A new entry waits in the small queue. If it
 * is visited there it moves to the main queue, where each visit earns one more lap; if not, only
 * the ghost remembers it. Two rules are added:
 *
 * - A key that returns from the ghost enters the main queue only if it was seen more recently than
 *   the entry that it would push out, so a loop that is too large to fit keeps part of itself.
 * - Such a key is a hit that a longer small queue might have had, and makes that queue grow. Signs
 *   that the main queue is earning its room make it shrink.
 *
 * For the writer only.
 */
#include "store/policy.h"

enum {
    TICKS_PER_TURNOVER = 256, /* a turnover is as many new entries as the store holds */
    NEAR_TICKS = TICKS_PER_TURNOVER / 10,
    MINOR_SHARE = 16,
    MAX_ADMISSION_MOVES = 16,
};

static const double MIN_SMALL_SHARE = 0.01, MAX_SMALL_SHARE = 0.75;

/* What each event adds to the small queue's target, in entries. */
static const double ON_NEAR_RETURN = 2, ON_FAR_RETURN = 0.4, ON_REFUSAL = -0.1, ON_LAP = -0.15,
                    ON_NEW_ENTRY = -0.003;

static void resize_small(struct store *store, double entries)
{
    double share = store->policy.small_share + entries / (double)(store->usage.entries + 1);
    store->policy.small_share = CLAMP(share, MIN_SMALL_SHARE, MAX_SMALL_SHARE);
}

/* How far the small queue would be over its target with `weight` more. */
static double small_excess(const struct store *store, size_t weight)
{
    size_t small = store->queues.of[QUEUE_SMALL].weight + weight;
    size_t both = small + store->queues.of[QUEUE_MAIN].weight;
    return (double)small - store->policy.small_share * (double)both;
}

static bool is_filling(const struct store *store)
{
    return !state_is_at_max_entries(store) &&
           store->pool.used_bytes + 2 * store->queues.segment_bytes < store->limit_bytes / 8 * 7;
}

/* A full store frees a segment or an entry at a time, so its queues swing by about that much. */
static bool main_has_room(const struct store *store)
{
    size_t step = state_is_at_max_entries(store)
                      ? store->queues.of[QUEUE_MAIN].weight / store->usage.entries
                      : store->queues.segment_bytes;
    return small_excess(store, 0) > 2 * (double)step;
}

static bool give_lap(struct store *store, struct store_entry *entry, enum queue_name from)
{
    struct store_entry *copy = state_move(store, entry, from == QUEUE_SMALL ? QUEUE_MAIN : from);
    if (!copy)
        return false;
    copy->tick = store->policy.tick;
    entry_set_visited(copy, false);
    if (from == QUEUE_MAIN)
        resize_small(store, ON_LAP);
    return true;
}

static int age_of(const struct store *store, uint16_t tick)
{
    return (uint16_t)(store->policy.tick - tick);
}

/* Whether the main queue's next victim is known to have gone unvisited for longer than `age`. */
static bool victim_is_older(struct store *store, int age)
{
    for (int moves = 0; moves < MAX_ADMISSION_MOVES; moves++) {
        struct store_entry *victim = queue_oldest(&store->queues, QUEUE_MAIN);
        if (!victim || !entry_is_visited(victim))
            return !victim || age_of(store, victim->tick) > age;
        if (!give_lap(store, victim, QUEUE_MAIN))
            break;
    }
    return false;
}

static void count_new_entry(struct store *store)
{
    struct policy *policy = &store->policy;
    size_t turnover = store->usage.entries + 1, progress = policy->progress + TICKS_PER_TURNOVER;
    policy->tick = (uint16_t)(policy->tick + progress / turnover);
    policy->progress = progress % turnover;
    resize_small(store, ON_NEW_ENTRY);
}

enum queue_name policy_admit(struct store *store, uint64_t hash)
{
    uint16_t seen;
    bool returns = ghost_take(&store->policy.ghost, hash, &seen);
    if (is_filling(store))
        return small_excess(store, 0) > 0 ? QUEUE_MAIN : QUEUE_SMALL;
    count_new_entry(store);
    if (!returns)
        return QUEUE_SMALL;
    int age = age_of(store, seen);
    if (!victim_is_older(store, age)) {
        resize_small(store, ON_REFUSAL);
        return main_has_room(store) ? QUEUE_MAIN : QUEUE_SMALL;
    }
    if (age < store->policy.small_share * TICKS_PER_TURNOVER + NEAR_TICKS)
        resize_small(store, ON_NEAR_RETURN);
    else if (age < TICKS_PER_TURNOVER)
        resize_small(store, ON_FAR_RETURN);
    return QUEUE_MAIN;
}

bool policy_minor_is_full(const struct store *store, size_t weight)
{
    size_t minor = store->queues.of[QUEUE_MINOR].weight;
    return minor && minor + weight > store->options.budget_bytes / MINOR_SHARE;
}

enum queue_name policy_choose(const struct store *store, enum queue_name queue, size_t weight)
{
    const struct queue *of = store->queues.of;
    if (queue == QUEUE_MINOR && policy_minor_is_full(store, weight))
        return QUEUE_MINOR;
    if (of[QUEUE_SMALL].weight && small_excess(store, queue == QUEUE_SMALL ? weight : 0) > 0)
        return QUEUE_SMALL;
    return of[QUEUE_MAIN].weight ? QUEUE_MAIN : QUEUE_MINOR;
}

bool policy_evict(struct store *store, enum queue_name from, int64_t *credit_bytes)
{
    struct policy *policy = &store->policy;
    struct store_entry *entry = queue_oldest(&store->queues, from);
    if (!entry)
        return false;
    if (state_expire(store, entry))
        return true;
    if (entry_is_visited(entry) && *credit_bytes > 0) {
        *credit_bytes -= (int64_t)entry_size(entry);
        return give_lap(store, entry, from);
    }
    if (from == QUEUE_SMALL) {
        ghost_fit(&policy->ghost, &store->pool, store->usage.entries);
        ghost_add(&policy->ghost, store_hash(store, entry_key(entry)), entry->tick, policy->tick);
    }
    state_drop(store, entry, NULL);
    store->usage.evictions++;
    return true;
}
