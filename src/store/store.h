/*
 * The memory tier: entries within a byte budget that includes all overhead.
 *
 * One writer at a time (the caller sees to that) and any number of readers, who take no lock. An
 * entry never changes once it is put. The store reads no clock and knows nothing of what an entry
 * means: its owner keeps that in the entry's stamp.
 */
#pragma once

#include "base/text.h"

enum {
    STORE_STAMP_SIZE = 22,
    STORE_MAX_KEY = 4096,
};

struct store;
struct store_entry;
struct store_reader;

struct store_options {
    size_t budget_bytes;
    size_t max_entries; /* 0 for no limit but the budget */
    uint64_t seed;
    /* The moment from which an entry is useless; TIME_NEVER for none. It may only get earlier. */
    int64_t (*discard_ms)(void *context, const void *stamp);
    void *context;
};

enum store_rank {
    STORE_NORMAL,
    STORE_MINOR,  /* together capped to a small share of the budget */
    STORE_PINNED, /* never evicted; past half of what is not lent, kept as STORE_NORMAL */
};

struct store_item {
    struct text key, value;
    uint64_t hash;     /* store_hash of the key */
    uint64_t group;    /* for store_remove_group; 0 for none, which costs no memory */
    const void *stamp; /* STORE_STAMP_SIZE bytes */
    enum store_rank rank;
};

struct store_usage {
    size_t bytes, entries;
    uint64_t evictions, expirations;
};

struct store *store_create(const struct store_options *options);
void store_destroy(struct store *store); /* closes the readers that are still open */

/* ---- The writer ---- */

/*
 * Copies an item in. An entry that it replaces hands on its standing with the eviction policy.
 * Returns false if the item cannot be kept; the key then has no entry.
 */
bool store_put(struct store *store, const struct store_item *item, int64_t now_ms);

void store_remove(struct store *store, struct text key, uint64_t hash);
void store_remove_group(struct store *store, uint64_t group);

/* Tells the store that discard_ms may have become earlier for many entries. Constant time. */
void store_reconsider(struct store *store);

/*
 * Does a bounded piece of discarding and freeing. Returns when to call again, unless a write comes
 * first: call it soon after one, too.
 */
int64_t store_maintain(struct store *store, int64_t now_ms);

/*
 * Lends zeroed memory out of the budget, aligned to a cache line, and evicts to make room for it.
 * Returns NULL if loans would pass half of the budget.
 */
void *store_lend(struct store *store, size_t size, int64_t now_ms);

/* Readers that have begun may go on using the loan until they end. Accepts NULL. */
void store_take_back(struct store *store, void *loan);

/* Visits entries until it gets false, those in most use first. A large store shows only a part. */
typedef bool store_visitor(void *context, struct text key, const void *stamp);
void store_survey(struct store *store, store_visitor *visit, void *context);

struct store_usage store_usage(const struct store *store);

/* Opening and closing a reader count as writing. A reader serves one thread at a time. */
struct store_reader *store_reader_open(struct store *store);
void store_reader_close(struct store_reader *reader);

/* ---- Readers ---- */

/* Returns once every read that had begun has ended. Any thread that is not reading. */
void store_await_readers(struct store *store);

/* Entries found between these two calls stay valid until the second. Do not block in between. */
void store_read_begin(struct store_reader *reader);
void store_read_end(struct store_reader *reader);

uint64_t store_hash(const struct store *store, struct text key);

/* For a run of keys, call the first on each, then the second on each, then store_find. */
void store_prefetch_slot(const struct store *store, uint64_t hash);
void store_prefetch_entry(const struct store *store, uint64_t hash);

/* The writer may call this with no reader; the entry is then valid until its next write. */
const struct store_entry *store_find(const struct store *store, struct text key, uint64_t hash);

/* Tells the eviction policy of a hit. */
void store_touch(const struct store_entry *entry);

struct text store_value(const struct store_entry *entry);
const void *store_stamp(const struct store_entry *entry); /* aligned to two bytes */
