/* A cache's `pin`: keys, the word `hot`, or both. */
#include "config/schema.h"

static bool fits(const struct cache_config *cache, struct text key)
{
    struct text head = cache->literals[0], tail = cache->literals[cache->param_count];
    return cache->param_count == 0 ? text_equal(key, head) : text_is_between(key, head, tail);
}

static bool read_pin(struct loader *loader, const struct option_row *row, const struct node *node,
                     void *field)
{
    struct cache_config *cache = field;
    struct strings *keys = &cache->pin.keys;
    if (!option_strings.read(loader, row, node, keys))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < keys->count; i++) {
        struct text key = text_of(keys->items[i]);
        if (text_is(key, "hot"))
            cache->pin.hot = true;
        else if (fits(cache, key))
            keys->items[count++] = key.data;
        else if (keys->count > 1 || !option_is_unlimited(row, key.data))
            return REFUSE(loader, node->line,
                          "pin takes hot or whole keys; number %zu does not fit %s", i + 1,
                          cache->key);
    }
    keys->count = count;
    return cache->consistency != CONSISTENCY_STRICT || (count == 0 && !cache->pin.hot) ||
           REFUSE(loader, node->line, "a strict cache keeps nothing in memory, so it has no pin");
}

const struct option_type pin_type = {"keys or hot", read_pin};
