/*
 * The core's side of a database feed, which is named by `origin_config.feed.id`. Like core.h, for
 * one thread at a time.
 *
 * One node of a fleet *leads* each feed, under a lease in Redis. It invalidates as a DEL does,
 * which is harmless even from a node that has been deposed; only its checkpoints (checkpoint.h) are
 * fenced. Each says up to which moment the feed is complete. A node *confirms* that moment for the
 * covered caches once it has heard the whole log as it stood after the checkpoint.
 */
#pragma once

#include "base/blob.h"

struct cache_config;
struct core;

struct lead_role {
    bool is_leader;
    struct blob *checkpoint; /* the last that the fleet has, or NULL; borrowed */
};

struct lead_role lead_role(const struct core *core, uint64_t feed);

/* What the leader has found. */
struct lead_report {
    uint64_t feed;
    enum {
        LEAD_KEYS,       /* `keys`, which are folded, have changed in `cache` */
        LEAD_CLEAR,      /* any key of that cache may have */
        LEAD_CHECKPOINT, /* all changes until `complete_ms` (if not 0) and `checkpoint` are reported
                          */
        LEAD_GAP,        /* it had no position, or could not resume at it */
        LEAD_FAILED,     /* it has lost the database */
        LEAD_YIELD,      /* it cannot reach the database, so another node should try */
    } kind;
    const struct cache_config *cache; /* perhaps from before a reload */
    const struct text *keys;
    size_t key_count;
    struct blob *checkpoint; /* borrowed */
    int64_t complete_ms;
};

/* Returns a ticket. Report more only when it is settled, which bounds the outbox. */
uint64_t lead_report(struct core *core, const struct lead_report *report, int64_t now_ms);
bool lead_is_settled(const struct core *core, uint64_t ticket);

/* Whether a feed has yet to begin, or to fail. It clears its caches when it begins. */
bool lead_is_starting(const struct core *core);

/* Hands every lease over, with its last checkpoint. core_is_delivering waits for that. */
void lead_resign(struct core *core, int64_t now_ms);
