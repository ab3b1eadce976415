/*
 * One Redis server with Seawall's scripts: the contract of core/shared.h on plain memory. It knows
 * nothing of networks or shards, and its time is whatever its caller says.
 */
#pragma once

#include "core/shared.h"
#include "sim/vector.h"

#define OP_AS(type, pointer) CONTAINER_OF(pointer, struct type, op)

struct model_entry {
    struct blob *key, *spelling;
    uint64_t version, tag, identity;
    int64_t leased_ms, lease_end_ms, window_end_ms, born_ms, kept_until_ms;
    struct shared_value value;
};

struct model_record {
    struct log_record record; /* its name is in `name` */
    struct blob *name;
};

struct model_generation {
    struct blob *cache;
    uint64_t generation;
    int64_t window_end_ms;
    uint64_t claim;
    bool is_claimed;
};

struct model_state {
    struct log_position last; /* epoch 0: there is no state */
    uint64_t identity, base, clears;
    int64_t window_end_ms;
    bool has_claims;
};

struct model_witness {
    uint64_t clears, identity; /* identity 0: missing */
};

struct model_member {
    uint64_t member;
    int64_t until_ms;
};

struct model_feed {
    uint64_t feed, epoch, holder;
    int64_t lease_end_ms, complete_ms;
    struct blob *checkpoint;
};

struct model {
    uint64_t identity;
    int64_t now_ms;
    size_t max_records;

    struct buffer entries, records, generations, feeds, roll; /* vectors of the structs above */
    struct model_state state;
    struct model_witness witnesses[SHARED_WITNESSES];
};

/* Sets the status and results, but for `clustered` and `topology`. A FOLLOW does not wait. */
void model_apply(struct model *model, struct shared_op *op);

/* Replaces the data of `to`, which keeps its identity and its clock. */
void model_copy(struct model *to, const struct model *from);
void model_flush(struct model *model);

/* ---- model_entry.c ---- */

enum shared_status model_entry_apply(struct model *model, struct entry_op *op);
void model_entry_erase(struct model *model, struct shared_key key);

/* A key that has no entry gets a blank one. */
struct model_entry *model_entry_find(struct model *model, struct text key);
void model_entry_copy(struct model *to, const struct model_entry *entry);
void model_entry_evict(struct model_entry *entry);
void model_entries_flush(struct model *model);

/* ---- model_log.c ---- */

void model_log_append_keys(struct model *model, const struct invalidate_op *op);
enum shared_status model_log_sync(struct model *model, struct state_op *op);
void model_log_clear(struct model *model, struct state_op *op);
void model_log_disclaim(struct model *model);
enum shared_status model_log_feed(struct model *model, struct feed_op *op);
void model_log_follow(const struct model *model, struct follow_op *op);

void model_log_copy(struct model *to, const struct model *from); /* with the state */
void model_log_evict(struct model *model);
void model_state_evict(struct model *model);
