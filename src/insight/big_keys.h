/* The largest keys of those that it is told of, in bounded memory. For one thread. */
#pragma once

#include "base/blob.h"
#include "insight/key_names.h"

enum {
    BIG_KEYS_KEPT = 1000
};

struct big_key {
    struct blob *name;
    char type[16]; /* as Redis's TYPE has it */
    int64_t bytes, elements;
    int64_t database;
    bool is_entry; /* a cache's value, and no key of Redis's */
    int64_t seen_ms;
};

/* All zeros is an empty one. */
struct big_keys {
    size_t count;
    struct big_key keys[BIG_KEYS_KEPT]; /* the largest first */
    uint64_t hashes[BIG_KEYS_KEPT];
};

bool big_key_is_big(const struct big_key *key);

/* Takes the place of what was known of that key, which it forgets if it is no longer big. */
void big_keys_note(struct big_keys *keys, struct text name, struct big_key key);

void big_keys_forget_before(struct big_keys *keys, int64_t moment_ms);

/* [{"key", "cache", "type", "bytes", "elements", "database", "advice"}] */
json_t *big_keys_describe(const struct big_keys *keys, const struct key_router *router,
                          size_t most);
