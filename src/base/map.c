#include "base/map.h"

#include <stdlib.h>

enum {
    FIRST_BUCKETS = 64
};

bool map_init(struct map *map)
{
    *map = (struct map){calloc(FIRST_BUCKETS, sizeof(struct map_link *)), FIRST_BUCKETS - 1, 0};
    return map->buckets != NULL;
}

void map_free(struct map *map)
{
    free(map->buckets);
    map->buckets = NULL;
}

static void chain(struct map *map, struct map_link *link)
{
    link->back = &map->buckets[link->hash & map->mask];
    link->next = *link->back;
    if (link->next)
        link->next->back = &link->next;
    *link->back = link;
}

static void grow(struct map *map)
{
    size_t buckets = (map->mask + 1) * 2;
    struct map larger = {calloc(buckets, sizeof(struct map_link *)), buckets - 1, map->count};
    if (!larger.buckets)
        return;
    for (size_t i = 0; i <= map->mask; i++) {
        for (struct map_link *link = map->buckets[i], *next; link; link = next) {
            next = link->next;
            chain(&larger, link);
        }
    }
    free(map->buckets);
    *map = larger;
}

void map_add(struct map *map, struct map_link *link, uint64_t hash)
{
    if (map->count++ > map->mask / 2)
        grow(map);
    link->hash = hash;
    chain(map, link);
}

void map_remove(struct map *map, struct map_link *link)
{
    *link->back = link->next;
    if (link->next)
        link->next->back = link->back;
    map->count--;
}

static struct map_link *seek(struct map_link *link, uint64_t hash)
{
    while (link && link->hash != hash)
        link = link->next;
    return link;
}

struct map_link *map_find(const struct map *map, uint64_t hash)
{
    return seek(map->buckets[hash & map->mask], hash);
}

struct map_link *map_next(const struct map_link *link)
{
    return seek(link->next, link->hash);
}
