/* The largest keys of those that it is told of, in bounded memory. For one thread. */
#pragma once

#include "base/blob.h"
#include "insight/key_names.h"
#include "insight/sampler.h"

struct big_key {
    struct blob *name;
    char type[BIG_KEY_TYPE_SIZE]; /* as Redis's TYPE has it */
    int64_t bytes, elements;
    int64_t database;
    bool is_entry; /* of a cache that reads through */
    int64_t seen_ms;
    uint64_t hash;
};

struct big_keys {
    size_t count, most;
    struct big_key keys[]; /* the largest first */
};

/* NULL for lack of memory. */
struct big_keys *big_keys_create(size_t most);
void big_keys_destroy(struct big_keys *keys);

bool big_key_is_big(const struct big_key *key);

/*
 * Takes the place of what was known of that key, which it forgets if it is no longer big. Returns
 * whether it has kept a key that it did not have.
 */
bool big_keys_note(struct big_keys *keys, struct text name, struct big_key key);

void big_keys_forget_before(struct big_keys *keys, int64_t moment_ms);

/* Forgets all but the entries. */
void big_keys_forget_plain(struct big_keys *keys);

/* [{"key", "cache", "type", "bytes", "elements", "database", "advice"}] */
json_t *big_keys_describe(const struct big_keys *keys, const struct key_router *router,
                          size_t most);
