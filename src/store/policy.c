#include "store/policy.h"

enum {
    TICKS_PER_TURNOVER = 256,
    MINOR_SHARE = 16,
    ADMIT_MOVES = 16,
};

static const double MIN_SMALL_SHARE = 0.02;

void policy_init(struct policy *policy)
{
    *policy = (struct policy){.small_share = MIN_SMALL_SHARE};
}

static uint16_t age_of(const struct policy *policy, uint16_t tick)
{
    return (uint16_t)(policy->tick - tick);
}

static bool small_is_full(const struct store *store, size_t weight)
{
    const struct queue *of = store->queues.of;
    size_t small = of[QUEUE_SMALL].weight + weight;
    return (double)small > store->policy.small_share * (double)(small + of[QUEUE_MAIN].weight);
}

static bool spare(struct store *store, struct store_entry *entry, enum queue_name queue, int hits)
{
    struct store_entry *copy = state_move(store, entry, queue);
    if (copy) {
        copy->tick = store->policy.tick;
        entry_set_hits(copy, hits);
    }
    return copy != NULL;
}

enum queue_name policy_admit(struct store *store, uint64_t hash)
{
    struct policy *policy = &store->policy;
    policy->tick_progress += TICKS_PER_TURNOVER;
    if (policy->tick_progress > store->usage.entries) {
        policy->tick_progress = 0;
        policy->tick++;
    }
    uint16_t seen;
    if (!ghost_take(&policy->ghost, hash, &seen))
        return QUEUE_SMALL;
    if (small_is_full(store, 0))
        return QUEUE_MAIN;
    for (int moves = 0; moves < ADMIT_MOVES; moves++) {
        struct store_entry *victim = queue_oldest(&store->queues, QUEUE_MAIN);
        if (!victim)
            return QUEUE_MAIN;
        if (!entry_hits(victim))
            return age_of(policy, seen) < age_of(policy, victim->tick) ? QUEUE_MAIN : QUEUE_SMALL;
        if (!spare(store, victim, QUEUE_MAIN, entry_hits(victim) - 1))
            break;
    }
    return QUEUE_SMALL;
}

bool policy_minor_is_full(const struct store *store, size_t weight)
{
    size_t minor = store->queues.of[QUEUE_MINOR].weight;
    return minor && minor + weight > store->options.budget_bytes / MINOR_SHARE;
}

static enum queue_name choose_queue(const struct store *store, enum queue_name queue, size_t weight)
{
    const struct queue *of = store->queues.of;
    if (queue == QUEUE_MINOR && policy_minor_is_full(store, weight))
        return QUEUE_MINOR;
    if (of[QUEUE_SMALL].weight && small_is_full(store, queue == QUEUE_SMALL ? weight : 0))
        return QUEUE_SMALL;
    return of[QUEUE_MAIN].weight ? QUEUE_MAIN : QUEUE_MINOR;
}

bool policy_evict(struct store *store, enum queue_name queue, size_t weight, int64_t *credit_bytes)
{
    struct policy *policy = &store->policy;
    enum queue_name from = choose_queue(store, queue, weight);
    struct store_entry *entry = queue_oldest(&store->queues, from);
    if (!entry)
        return false;
    if (state_expire(store, entry))
        return true;
    if (entry_hits(entry) && *credit_bytes > 0) {
        *credit_bytes -= (int64_t)entry_size(entry);
        if (from == QUEUE_SMALL)
            return spare(store, entry, QUEUE_MAIN, 0);
        return spare(store, entry, from, entry_hits(entry) - 1);
    }
    if (from == QUEUE_SMALL) {
        ghost_fit(&policy->ghost, &store->pool, store->usage.entries);
        ghost_add(&policy->ghost, store_hash(store, entry_key(entry)), entry->tick, policy->tick);
    }
    state_drop(store, entry, NULL);
    store->usage.evictions++;
    return true;
}
