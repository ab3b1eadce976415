/* The writer's side of the store: putting, removing, and keeping within the budget. */
#include "base/hash.h"
#include "store/policy.h"
#include "store/sweep.h"

#include <stdlib.h>

enum {
    MIN_SEGMENT_BYTES = 16 << 10,
    MAX_SEGMENT_BYTES = 256 << 10,
    MIN_SEGMENTS = 256, /* in a budget, unless that would make them too small */
    STEP_SEGMENTS = 4,  /* what one call may copy, and may sweep */
    MOVES_PER_BYTE = 64,
    OVERDRAFT_SHARE = 128,
};

static uint64_t hash_key(const struct store_entry *entry, uint64_t seed)
{
    return hash_text(entry_key(entry), seed);
}

struct store *store_create(const struct store_options *options)
{
    struct store *store = aligned_alloc(_Alignof(struct store), sizeof *store);
    if (!store)
        return NULL;
    *store = (struct store){
        .keys = {.pool = &store->pool, .seed = options->seed, .hash = hash_key},
        .options = *options,
    };
    size_t budget = options->budget_bytes;
    pool_init(&store->pool, budget, sizeof *store);
    size_t segment = MAX(MIN_SEGMENT_BYTES, store->pool.page_bytes);
    while (segment < MAX_SEGMENT_BYTES && 2 * segment <= budget / MIN_SEGMENTS)
        segment *= 2;
    size_t reserve = budget / OVERDRAFT_SHARE + 3 * (segment + INDEX_TABLE_BYTES);
    store->limit_bytes = budget - MIN(reserve, budget / 2);
    queues_init(&store->queues, &store->pool, segment);
    if (index_init(&store->keys) && group_init(&store->groups, &store->pool, options->seed))
        return store;
    store_destroy(store);
    return NULL;
}

void store_destroy(struct store *store)
{
    if (store)
        pool_free(&store->pool);
    free(store);
}

static struct store_entry *find(struct store *store, struct text key, uint64_t hash)
{
    return (struct store_entry *)store_find(store, key, hash);
}

/* Holes may take this much while there is room, so that memory follows what is live. */
static size_t idle_hole_bytes(const struct store *store)
{
    return store->pool.used_bytes / 3;
}

/* What an item is to become. */
struct placement {
    struct store_entry *header;
    enum queue_name queue;
    size_t size, apart_bytes; /* in a segment, and in a block of its own */
};

static size_t bytes_with(const struct store *store, const struct placement *place)
{
    size_t bytes = store->pool.used_bytes + place->apart_bytes +
                   ghost_owed_bytes(&store->policy.ghost, store->usage.entries);
    if (!queue_has_room(&store->queues, place->queue, place->size))
        bytes += store->queues.segment_bytes;
    return bytes;
}

/* Applies the limits that are not the budget: on minor entries, and on the number of entries. */
static bool make_way(struct store *store, const struct store_item *item,
                     const struct placement *place)
{
    int64_t credit = (int64_t)(STEP_SEGMENTS * store->queues.segment_bytes);
    while ((place->queue == QUEUE_MINOR && policy_minor_is_full(store, place->size)) ||
           (state_is_at_max_entries(store) && !find(store, item->key, item->hash))) {
        if (!policy_evict(store, policy_choose(store, place->queue, place->size), &credit))
            return false;
    }
    return true;
}

/*
 * Keeps to one queue until a block comes free: taking from each in turn would free it no sooner.
 * Unless it is `urgent`, it stops when the credit is spent.
 */
static bool evict_block(struct store *store, enum queue_name from, int64_t *credit, bool urgent)
{
    size_t retirements = store->pool.retirements;
    struct segment *oldest =
        LIST_FRONT(&store->queues.of[from].segments, struct segment, queue_link);
    if (oldest && oldest->start == 0)
        state_prefetch(store, oldest);
    do {
        if (!policy_evict(store, from, credit))
            return false;
    } while ((urgent || *credit > 0) && queue_oldest(&store->queues, from) &&
             store->pool.retirements == retirements);
    return true;
}

/*
 * A long run of visited entries frees nothing. Each put moves a little of it and may overdraw the
 * limit meanwhile; only when the overdraft is used up are visited entries evicted.
 */
static bool make_room(struct store *store, const struct placement *place)
{
    size_t segment = store->queues.segment_bytes, weight = place->size + place->apart_bytes;
    int64_t credit = (int64_t)(STEP_SEGMENTS * segment + weight);
    sweep_compact(store, idle_hole_bytes(store));
    size_t ceiling = store->limit_bytes + store->options.budget_bytes / OVERDRAFT_SHARE;
    if (bytes_with(store, place) <= ceiling)
        credit = MIN(credit, (int64_t)(MOVES_PER_BYTE * weight));
    size_t sweeps = STEP_SEGMENTS + weight / segment;
    for (size_t bytes; (bytes = bytes_with(store, place)) > store->limit_bytes;) {
        bool urgent = bytes > ceiling;
        if (!urgent && credit <= 0)
            break;
        if (sweep_compact(store, SIZE_MAX))
            continue;
        if (sweeps && (sweep_compact(store, store->limit_bytes / 8) || sweep_expire(store)))
            sweeps--;
        else if (!evict_block(store, policy_choose(store, place->queue, weight), &credit, urgent))
            return false;
    }
    return true;
}

static enum queue_name choose_queue(struct store *store, const struct store_item *item,
                                    size_t weight)
{
    if (item->rank == STORE_MINOR)
        return QUEUE_MINOR;
    const struct store_entry *old = find(store, item->key, item->hash);
    enum queue_name was = old ? segment_of(&store->queues, old)->queue : QUEUE_MINOR;
    if (item->rank == STORE_PINNED) {
        size_t others = store->queues.of[QUEUE_PINNED].weight;
        others -= was == QUEUE_PINNED ? entry_weight(old) : 0;
        if (others + weight <= (store->options.budget_bytes - store->lent_bytes) / 2)
            return QUEUE_PINNED;
    }
    if (was == QUEUE_MINOR)
        return policy_admit(store, item->hash);
    return was == QUEUE_SMALL ? QUEUE_SMALL : QUEUE_MAIN;
}

/* Whether making room for a block would empty the store, or fail. */
static bool is_too_large(const struct store *store, size_t bytes)
{
    size_t kept = store->queues.of[QUEUE_PINNED].weight + store->lent_bytes;
    return bytes > (store->limit_bytes - MIN(kept, store->limit_bytes)) / 4 * 3;
}

static bool plan_placement(struct store *store, const struct store_item *item,
                           struct placement *place)
{
    if (item->key.size > STORE_MAX_KEY)
        return false;
    bool apart = item->value.size > store->queues.segment_bytes / 6;
    *place->header = (struct store_entry){
        .key_size = (uint16_t)item->key.size,
        .value_size = apart ? ENTRY_APART : (uint16_t)item->value.size,
        .grouped = item->group != 0,
    };
    place->size = entry_size(place->header);
    if (apart)
        place->apart_bytes =
            roundup(sizeof(struct block) + item->value.size, store->pool.page_bytes);
    if (is_too_large(store, place->apart_bytes))
        return false;
    place->queue = choose_queue(store, item, place->size + place->apart_bytes);
    return true;
}

static bool write_value(struct store *store, struct store_entry *entry, struct text value)
{
    char *to = entry->key + entry->key_size;
    if (entry->value_size == ENTRY_APART) {
        struct apart apart = {
            pool_take(&store->pool, BLOCK_SPARSE, sizeof(struct block) + value.size), value.size};
        if (!apart.block)
            return false;
        memcpy(to, &apart, sizeof apart);
        to = (char *)(apart.block + 1);
    }
    if (value.size)
        memcpy(to, value.data, value.size);
    return true;
}

static bool insert(struct store *store, const struct store_item *item,
                   const struct placement *place)
{
    struct store_entry *old = find(store, item->key, item->hash);
    struct store_entry *entry = queue_reserve(&store->queues, place->queue, place->size);
    if (!entry)
        return false;
    memcpy(entry, place->header, sizeof *entry);
    entry->tick = store->policy.tick;
    entry_set_visited(entry, old && entry_is_visited(old));
    memcpy(entry->stamp, item->stamp, STORE_STAMP_SIZE);
    if (item->key.size)
        memcpy(entry->key, item->key.data, item->key.size);
    if (!write_value(store, entry, item->value))
        return false;
    if (entry->grouped && !group_join(&store->groups, entry, item->group))
        goto free_value;
    if (old)
        state_drop(store, old, entry);
    else if (!index_add(&store->keys, item->hash, entry))
        goto leave_group;
    queue_commit(&store->queues, entry, state_discard_ms(store, entry));
    store->usage.entries++;
    return true;

leave_group:
    if (entry->grouped)
        group_leave(&store->groups, entry);
free_value:
    if (entry->value_size == ENTRY_APART)
        pool_retire(entry_apart(entry).block);
    return false;
}

bool store_put(struct store *store, const struct store_item *item, int64_t now_ms)
{
    store->now_ms = now_ms;
    struct placement place = {.header = &(struct store_entry){0}};
    if (plan_placement(store, item, &place) && make_way(store, item, &place) &&
        make_room(store, &place) && insert(store, item, &place))
        return true;
    store_remove(store, item->key, item->hash);
    return false;
}

void store_remove(struct store *store, struct text key, uint64_t hash)
{
    struct store_entry *entry = find(store, key, hash);
    if (entry)
        state_drop(store, entry, NULL);
}

void store_remove_group(struct store *store, uint64_t group)
{
    for (struct store_entry *entry; (entry = group_first(&store->groups, group));)
        state_drop(store, entry, NULL);
}

void store_reconsider(struct store *store)
{
    list_splice(&store->queues.unreviewed, &store->queues.reviewed);
}

int64_t store_maintain(struct store *store, int64_t now_ms)
{
    store->now_ms = now_ms;
    int steps = 0;
    while (steps < STEP_SEGMENTS &&
           (sweep_expire(store) || sweep_compact(store, idle_hole_bytes(store))))
        steps++;
    ghost_trim(&store->policy.ghost, store->usage.entries);
    if (pool_tidy(&store->pool) || steps == STEP_SEGMENTS)
        return now_ms + 1;
    return timers_next_ms(&store->queues.expiries);
}

struct loan {
    struct block block;
    _Alignas(64) char data[];
};

void *store_lend(struct store *store, size_t size, int64_t now_ms)
{
    store->now_ms = now_ms;
    size_t half = store->options.budget_bytes / 2;
    if (size > half - MIN(store->lent_bytes, half))
        return NULL;
    struct placement place = {.queue = QUEUE_PINNED, .apart_bytes = sizeof(struct loan) + size};
    if (is_too_large(store, size) || !make_room(store, &place))
        return NULL;
    struct loan *loan = pool_take(&store->pool, BLOCK_SPARSE, place.apart_bytes);
    if (!loan)
        return NULL;
    store->lent_bytes += loan->block.size;
    return loan->data;
}

void store_take_back(struct store *store, void *loan)
{
    if (!loan)
        return;
    struct block *block = &CONTAINER_OF(loan, struct loan, data)->block;
    store->lent_bytes -= block->size;
    pool_retire(block);
}

struct store_usage store_usage(const struct store *store)
{
    struct store_usage usage = store->usage;
    usage.bytes = pool_resident_bytes(&store->pool);
    return usage;
}

struct store_reader *store_reader_open(struct store *store)
{
    return (struct store_reader *)pool_reader_open(&store->pool);
}

void store_reader_close(struct store_reader *reader)
{
    if (reader)
        ck_epoch_unregister((ck_epoch_record_t *)reader);
}
