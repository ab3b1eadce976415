#include "store/ghost.h"

enum {
    WAYS = 16,
    ENTRIES_PER_SET = 10,
};

struct ghost_set {
    _Alignas(64) uint16_t fingerprints[WAYS]; /* 0 is vacant */
    uint16_t ticks[WAYS];
};

struct ghost_table {
    struct block block;
    struct ghost_set sets[];
};

static size_t sets_for(size_t entries)
{
    return entries / ENTRIES_PER_SET + 1;
}

size_t ghost_owed_bytes(const struct ghost *ghost, size_t entries)
{
    return (MAX(sets_for(entries), ghost->sets) - ghost->sets) * sizeof(struct ghost_set);
}

static void forget_all(struct ghost *ghost)
{
    if (ghost->table)
        pool_retire(&ghost->table->block);
    *ghost = (struct ghost){0};
}

void ghost_trim(struct ghost *ghost, size_t entries)
{
    if (ghost->sets > 2 * sets_for(entries))
        forget_all(ghost);
}

void ghost_fit(struct ghost *ghost, struct pool *pool, size_t entries)
{
    size_t sets = sets_for(entries);
    ghost_trim(ghost, entries);
    if (3 * ghost->sets >= 2 * sets)
        return;
    forget_all(ghost);
    ghost->table =
        pool_take(pool, BLOCK_SPARSE, sizeof *ghost->table + sets * sizeof(struct ghost_set));
    ghost->sets = ghost->table ? sets : 0;
}

static struct ghost_set *set_of(const struct ghost *ghost, uint64_t hash)
{
    return &ghost->table->sets[(hash >> 32) * ghost->sets >> 32];
}

static uint16_t fingerprint_of(uint64_t hash)
{
    return MAX((uint16_t)hash, 1);
}

void ghost_add(struct ghost *ghost, uint64_t hash, uint16_t seen_tick, uint16_t now_tick)
{
    if (!ghost->table)
        return;
    struct ghost_set *set = set_of(ghost, hash);
    int oldest = 0, oldest_age = 0;
    for (int way = 0; way < WAYS; way++) {
        int age = set->fingerprints[way] ? (uint16_t)(now_tick - set->ticks[way]) : UINT16_MAX;
        if (age > oldest_age) {
            oldest = way;
            oldest_age = age;
        }
    }
    set->fingerprints[oldest] = fingerprint_of(hash);
    set->ticks[oldest] = seen_tick;
}

bool ghost_take(struct ghost *ghost, uint64_t hash, uint16_t *seen_tick)
{
    if (!ghost->table)
        return false;
    struct ghost_set *set = set_of(ghost, hash);
    for (int way = 0; way < WAYS; way++) {
        if (set->fingerprints[way] == fingerprint_of(hash)) {
            set->fingerprints[way] = 0;
            *seen_tick = set->ticks[way];
            return true;
        }
    }
    return false;
}
