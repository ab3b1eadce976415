#include "insight/key_names.h"

#include <utf8proc.h>

const struct cache_config *key_owner(const struct key_router *router, struct text key)
{
    struct key_params params;
    const struct cache_config *cache = key_route(router, key, &params);
    return cache ? cache : key_route_aside(router, key);
}

bool key_is_sensitive(const struct key_router *router, struct text key)
{
    const struct cache_config *cache = key_owner(router, key);
    return cache && cache->sensitive;
}

json_t *key_show(struct text key)
{
    struct buffer shown = {0};
    for (size_t at = 0; at < key.size;) {
        int32_t letter;
        ssize_t size =
            utf8proc_iterate((const uint8_t *)key.data + at, (ssize_t)(key.size - at), &letter);
        utf8proc_category_t category = size > 0 ? utf8proc_category(letter) : UTF8PROC_CATEGORY_CC;
        if (category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF) {
            buffer_printf(&shown, "\\x%02x", (uint8_t)key.data[at++]);
        } else {
            buffer_append(&shown, (struct text){key.data + at, (size_t)size});
            at += (size_t)size;
        }
    }
    json_t *string = json_string(buffer_string(&shown));
    buffer_free(&shown);
    return string;
}

json_t *key_describe(const struct key_router *router, struct text key)
{
    const struct cache_config *cache = key_owner(router, key);
    bool is_sensitive = cache && cache->sensitive;
    return json_pack("{so ss* so*}", "key", key_show(is_sensitive ? text_of(cache->key) : key),
                     "cache", cache ? cache->name : NULL, "sensitive",
                     is_sensitive ? json_true() : NULL);
}
