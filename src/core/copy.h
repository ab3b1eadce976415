/*
 * The memory copies of aside caches: plain Redis keys, kept in the memory tier beside the entries.
 * Whoever hears of Redis's changes reports them as events; reads take no lock.
 *
 * A fetch takes a *ticket* before it leaves. Forgetting the key voids the ticket, so a value that
 * raced a change is never kept.
 */
#pragma once

#include "config/config.h"
#include "core/hit.h"

struct core;

/* The state, within the memory tier's. Keys whose hashes collide share a version. */
struct copies {
    _Alignas(64) _Atomic uint32_t epoch;
    _Atomic int64_t confirmed_ms;
    _Atomic int64_t max_unconfirmed_ms[CONFIG_MAX_CACHES];
    _Alignas(64) _Atomic uint32_t versions[16384];
};

struct copy_event {
    enum {
        COPY_KEEP,
        COPY_FORGET, /* in every database, since Redis does not say in which a key changed */
        COPY_FORGET_ALL,
        COPY_CONFIRM, /* every change up to `moment_ms` has been reported */
    } kind;
    struct text key;
    int64_t moment_ms; /* to keep: when the fetch left */

    const struct cache_config *cache;
    int64_t database;
    uint64_t ticket;
    struct text value; /* NULL data for a key that does not exist */
    int64_t life_ms;   /* in Redis, or TIME_NEVER */
};

/* An event of the core (core.h). */
void core_copy_event(struct core *core, const struct copy_event *event, int64_t now_ms);

/* The key's ticket: void once this gives another. `hash` is hit_hash of the key. */
uint64_t copy_ticket(const struct hit_reader *reader, uint64_t hash);

/* Who reads: it takes only a copy that is known to have been right after `doubt_ms`. */
struct copy_scope {
    int64_t database, doubt_ms;
};

/* Like hit_find. */
bool copy_find(struct hit_reader *reader, const struct copy_scope *scope, struct text key,
               uint64_t hash, int64_t now_ms, struct answer *answer);
