/* A store whose keys are numbers, and whose values can be checked against their stamps. */
#pragma once

#include "base/macro.h"
#include "base/moment.h"
#include "base/random.h"
#include "store/store.h"
#include "unit/test.h"

#include <stdio.h>
#include <stdlib.h>

#define KB ((size_t)1 << 10)
#define MB ((size_t)1 << 20)

struct __attribute__((packed)) stamp {
    int64_t discard_ms;
    uint32_t version, size;
    char unused[STORE_STAMP_SIZE - 16];
};

struct fixture {
    struct store *store;
    size_t budget;
    int64_t now_ms;
    uint32_t version, cleared_version; /* entries up to the second are useless */
    size_t stamps_read;
};

struct put {
    size_t size;
    int64_t life_ms; /* 0 for ever */
    uint64_t group;
    enum store_rank rank;
};

static inline int64_t discard_ms(void *context, const void *bytes)
{
    struct fixture *fixture = context;
    const struct stamp *stamp = bytes;
    fixture->stamps_read++;
    return stamp->version <= fixture->cleared_version ? 0 : stamp->discard_ms;
}

static inline void open_store(struct fixture *fixture, struct store_options options)
{
    options.discard_ms = discard_ms;
    options.context = fixture;
    *fixture = (struct fixture){store_create(&options), options.budget_bytes, .now_ms = 1};
    assert_non_null(fixture->store);
}

static inline struct text key_in(char buffer[32], int64_t id)
{
    return (struct text){buffer, (size_t)snprintf(buffer, 32, "product:%lld", (long long)id)};
}
#define KEY(id) key_in((char[32]){0}, id)

static inline char filler(int64_t id, uint32_t version)
{
    return (char)(id * 31 + version);
}

static inline bool put(struct fixture *fixture, int64_t id, struct put put)
{
    struct stamp stamp = {put.life_ms ? fixture->now_ms + put.life_ms : TIME_NEVER,
                          ++fixture->version, (uint32_t)put.size, ""};
    char small[256], *value = put.size <= sizeof small ? small : malloc(put.size);
    assert_non_null(value);
    memset(value, filler(id, stamp.version), put.size);
    struct store_item item = {KEY(id), {value, put.size}, 0, put.group, &stamp, put.rank};
    item.hash = store_hash(fixture->store, item.key);
    bool kept = store_put(fixture->store, &item, fixture->now_ms);
    if (value != small)
        free(value);
    assert_true(store_usage(fixture->store).bytes <= fixture->budget);
    return kept;
}

static inline const struct store_entry *find(const struct fixture *fixture, int64_t id)
{
    struct text key = KEY(id);
    return store_find(fixture->store, key, store_hash(fixture->store, key));
}

static inline void remove_key(struct fixture *fixture, int64_t id)
{
    struct text key = KEY(id);
    store_remove(fixture->store, key, store_hash(fixture->store, key));
}

static inline uint32_t version_of(const struct store_entry *entry)
{
    return ((const struct stamp *)store_stamp(entry))->version;
}

static inline bool is_intact(const struct store_entry *entry, int64_t id)
{
    const struct stamp *stamp = store_stamp(entry);
    struct text value = store_value(entry);
    return value.size == stamp->size &&
           (value.size == 0 || (value.data[0] == filler(id, stamp->version) &&
                                memcmp(value.data, value.data + 1, value.size - 1) == 0));
}

/* A read through the cache. Returns whether it hit. */
static inline bool read_through(struct fixture *fixture, int64_t id, size_t size)
{
    const struct store_entry *entry = find(fixture, id);
    if (entry)
        store_touch(entry);
    else
        assert_true(put(fixture, id, (struct put){.size = size}));
    return entry != NULL;
}

static inline size_t count_present(const struct fixture *fixture, int64_t first, int64_t end)
{
    size_t count = 0;
    for (int64_t id = first; id < end; id++)
        count += find(fixture, id) != NULL;
    return count;
}

/* Maintains the store until it has nothing urgent to do. */
static inline void settle(struct fixture *fixture)
{
    while (store_maintain(fixture->store, fixture->now_ms) <= fixture->now_ms + 1)
        fixture->now_ms++;
}
