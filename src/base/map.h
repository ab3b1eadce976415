/*
 * An intrusive hash table for one thread. It knows only hashes: several links may share one, and
 * the caller compares keys. Adding cannot fail; without memory to grow, chains get longer.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_link {
    struct map_link *next, **back;
    uint64_t hash;
};

struct map {
    struct map_link **buckets;
    size_t mask, count;
};

bool map_init(struct map *map);
void map_free(struct map *map);

void map_add(struct map *map, struct map_link *link, uint64_t hash);
void map_remove(struct map *map, struct map_link *link);

/* The first link with this hash, and the next with the same hash; NULL at the end. */
struct map_link *map_find(const struct map *map, uint64_t hash);
struct map_link *map_next(const struct map_link *link);
