/*
 * What is known of each command: from Redis's reply to COMMAND, how it behaves and where its keys
 * are; and from rules.c, what a proxy must do about it.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "server/proxy/rules.h"

enum signature_flag {
    SIGNATURE_KNOWN = 1 << 0, /* to Redis */
    SIGNATURE_WRITES = 1 << 1,
    SIGNATURE_SCRIPT = 1 << 2,
    SIGNATURE_BLOCKS = 1 << 3,
    SIGNATURE_SLOW = 1 << 4,
    SIGNATURE_NO_MULTI = 1 << 5,
    SIGNATURE_PARENT = 1 << 6,
    SIGNATURE_HIDES_KEYS = 1 << 7, /* only COMMAND GETKEYS finds them all */
    SIGNATURE_CHANNELS = 1 << 8,   /* its "keys" choose a shard, and are no keys */
};

struct signature {
    struct map_link link;
    struct text name; /* in lower case; a subcommand's is "parent|name" */
    const struct rule *rule;
    unsigned flags;
    int64_t arity;
    struct key_spec *specs;
    size_t spec_count;
};

/* All zeros before the first signatures_learn. */
struct signatures {
    struct map map;
    struct arena arena;
    const struct signature *latest; /* a pipeline tends to repeat itself */
};

/* Starts afresh from a RESP2 reply to COMMAND, which may be an error. Failing changes nothing. */
bool signatures_learn(struct signatures *signatures, struct text reply);
void signatures_free(struct signatures *signatures);

/* Never NULL, and valid until the next signatures_learn. */
const struct signature *signature_find(struct signatures *signatures, const struct text *words,
                                       size_t count);

static inline bool signature_accepts(const struct signature *signature, size_t count)
{
    int64_t arity = signature->arity;
    return arity < 0 ? (int64_t)count >= -arity : arity == 0 || (int64_t)count == arity;
}

/* Appends each key as a `struct text`. An unknown command's key is taken to be its first argument.
 */
void signature_find_keys(const struct signature *signature, const struct text *words, size_t count,
                         struct buffer *keys);
