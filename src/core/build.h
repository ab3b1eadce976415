/*
 * The making of a cache's next filter: by a paced scan of its keys, or in a fleet, from what
 * another node has scanned (build_share.c). From the moment it has its bits, it gets every
 * invalidated key too. It is swapped in whole.
 */
#pragma once

#include "core/bloom.h"
#include "core/dispatch.h"

/* What a shared filter's first entry says of it. Its fields are a stored format. */
struct manifest {
    uint64_t format, id, lines, bits_per_key, capacity, keys, is_exact;
    uint64_t epoch, sequence; /* it has every key that the log had named by this record */
};

struct build {
    struct cache *cache;
    struct bloom *bloom;
    bool is_void; /* it may have missed a key, and ends at its next step */
    int64_t began_ms;
    struct timer timer;

    /* The scan. The origin's thread fills `hashes`. */
    struct chore chore;
    struct scan scan;
    struct buffer hashes, folded;
    uint64_t scanned;
    int64_t asked_ms;
    unsigned failures;

    /* The sharing. */
    struct entry_op entry;
    struct follow_op replay;
    struct manifest manifest;
    struct buffer key, manifest_key;
    uint64_t tag, token; /* the token of the manifest's lease while it is held, else 0 */
    uint64_t spurned_id; /* of a shared filter that could not be used */
    uint64_t replay_end;
    size_t offset;
    struct timer renewal;
};

/* How many keys the next filter is to be sized for. */
uint64_t build_capacity(const struct cache *cache);

void build_begin(struct cache *cache);
void build_free(struct build *build);

/* ---- Between build.c and build_share.c ---- */

void build_scan(struct build *build);
bool build_take_bits(struct build *build, struct bloom_shape shape, uint64_t capacity);
void build_wait(struct build *build, int64_t until_ms, void (*step)(struct timer *timer));

/* Ends the build if it is void, and returns whether it did. */
bool build_has_stopped(struct build *build);
void build_end(struct build *build);

/* Looks for the fleet's filter. It falls back on build_scan. */
void build_share_begin(struct build *build);

/* Offers the fleet the filter that this node has just swapped in, and ends the build. */
void build_share_publish(struct build *build);
void build_share_free(struct build *build);
