#include "insight/big_keys.h"

#include "base/hash.h"

#include <stdlib.h>

enum {
    COMPRESSIBLE_BYTES = 100 << 10, /* past this, a third of the size is still big */
    PART_ELEMENTS = 1000,
};

struct big_keys *big_keys_create(size_t most)
{
    struct big_keys *keys = calloc(1, sizeof *keys + most * sizeof *keys->keys);
    if (keys)
        keys->most = most;
    return keys;
}

void big_keys_destroy(struct big_keys *keys)
{
    if (keys)
        big_keys_forget_before(keys, TIME_NEVER);
    free(keys);
}

/* What Redis spends on keeping each element is not data, and is not held against a collection. */
bool big_key_is_big(const struct big_key *key)
{
    int64_t overhead = strcmp(key->type, "list") == 0   ? 10
                       : strcmp(key->type, "zset") == 0 ? 120
                                                        : 70;
    return key->elements > BIG_KEY_ELEMENTS ||
           key->bytes - key->elements * overhead > BIG_KEY_BYTES;
}

static void shift(struct big_keys *keys, size_t to, size_t from)
{
    memmove(keys->keys + to, keys->keys + from, (keys->count - from) * sizeof *keys->keys);
    keys->count = keys->count + to - from;
}

static void forget(struct big_keys *keys, size_t place)
{
    blob_release(keys->keys[place].name);
    shift(keys, place, place + 1);
}

bool big_keys_note(struct big_keys *keys, struct text name, struct big_key key)
{
    key.hash = hash_text(name, (uint64_t)key.database);
    size_t place = 0;
    while (place < keys->count && keys->keys[place].hash != key.hash)
        place++;
    bool was_known = place < keys->count;
    if (was_known && keys->keys[place].bytes == key.bytes) {
        key.name = keys->keys[place].name;
        keys->keys[place] = key;
        return false;
    }
    if (was_known)
        forget(keys, place);
    if (!big_key_is_big(&key))
        return false;
    for (place = keys->count; place > 0 && keys->keys[place - 1].bytes < key.bytes;)
        place--;
    if (place == keys->most || !(key.name = blob_copy(name)))
        return false;
    if (keys->count == keys->most)
        forget(keys, keys->count - 1);
    shift(keys, place + 1, place);
    keys->keys[place] = key;
    return !was_known;
}

void big_keys_forget_before(struct big_keys *keys, int64_t moment_ms)
{
    for (size_t i = keys->count; i-- > 0;)
        if (keys->keys[i].seen_ms < moment_ms)
            forget(keys, i);
}

void big_keys_forget_plain(struct big_keys *keys)
{
    for (size_t i = keys->count; i-- > 0;)
        if (!keys->keys[i].is_entry)
            forget(keys, i);
}

static json_t *advise(const struct big_key *key, const struct cache_config *cache)
{
    if (cache && key->is_entry)
        return json_sprintf("%sSplit it: cache fewer columns, or give the large ones a cache of "
                            "their own.",
                            key->bytes < cache->compress_bytes ? "Set compress: 1KB. " : "");
    if (strcmp(key->type, "string") == 0 && key->bytes <= COMPRESSIBLE_BYTES)
        return json_string("Compress it, or split it into a hash and read only the fields needed.");
    if (strcmp(key->type, "string") == 0)
        return json_string("Compress it and split it into parts, or keep it in a file store.");
    if (strcmp(key->type, "stream") == 0)
        return json_string("Trim it with MAXLEN, or split it by time.");
    int64_t parts = MAX(key->elements / PART_ELEMENTS, key->bytes / BIG_KEY_BYTES) + 1;
    if (parts > key->elements)
        return json_string("Compress its elements, or split them into keys of their own.");
    bool is_ordered = strcmp(key->type, "list") == 0 || strcmp(key->type, "zset") == 0;
    return json_sprintf("Split it into %lld keys by %s, and delete it with UNLINK.",
                        (long long)parts, is_ordered ? "range" : "a hash of the member");
}

json_t *big_keys_describe(const struct big_keys *keys, const struct key_router *router, size_t most)
{
    json_t *list = json_array();
    for (const struct big_key *key = keys->keys; key < keys->keys + MIN(keys->count, most); key++) {
        struct text name = blob_text(key->name);
        json_t *item = key_describe(router, name);
        json_t *facts = json_pack("{so sI so* so* so}", "type", key_show(text_of(key->type)),
                                  "bytes", (json_int_t)key->bytes, "elements",
                                  key->elements ? json_integer(key->elements) : NULL, "database",
                                  key->database ? json_integer(key->database) : NULL, "advice",
                                  advise(key, key_owner(router, name)));
        if (json_object_update_new(item, facts) | json_array_append_new(list, item)) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}
