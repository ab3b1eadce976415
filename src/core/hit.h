/*
 * The hit path: reads from memory that take no lock, allocate nothing and make no decision. A key
 * that it does not answer goes to the core as a request. A reader serves one thread at a time.
 */
#pragma once

#include "core/request.h"

struct hit_reader;

/* Gets the keys that have a value in memory, those in most use first, until it returns false. */
struct cache_config;
typedef bool hot_key_visitor(void *context, const struct cache_config *cache, struct text key);

/* Gets the moment at which a value in memory expires. */
typedef void expiry_visitor(void *context, const struct cache_config *cache, int64_t expires_ms);

/* Values found between these two calls stay valid until the second. Do not block in between. */
void hit_begin(struct hit_reader *reader);
void hit_end(struct hit_reader *reader);

uint64_t hit_hash(const struct hit_reader *reader, struct text key);

/* Hashes a run of keys, and starts to fetch their entries into the processor's cache. */
void hit_prefetch(const struct hit_reader *reader, const struct text *keys, size_t count,
                  uint64_t *hashes);

/*
 * Gives ANSWER_OK or ANSWER_ABSENT, or returns false. `now_ms` is not behind the moment at which
 * the read arrived, and age_ms and ttl_ms are counted from it.
 */
bool hit_find(struct hit_reader *reader, struct text key, uint64_t hash, int64_t now_ms,
              struct answer *answer);
