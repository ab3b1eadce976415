/* What the core keeps with each entry of the memory tier, and what readers check it against. */
#pragma once

#include "core/fence.h"
#include "core/request.h"
#include "store/store.h"

#include <stdatomic.h>

struct __attribute__((packed, aligned(2), may_alias)) stamp {
    uint64_t refresh_ms : 40; /* until then a hit needs no decision; at most expires_ms */
    uint64_t slot : 16;       /* of its cache's gate */
    uint64_t absent : 1, is_row : 1;
    uint64_t provisional : 1; /* loaded in a double-delete window: never served stale */
    uint64_t fence : 2;
    uint64_t is_copy : 1, has_database : 1, : 1; /* see copy.c */
    uint32_t epoch;
    uint64_t expires_ms : 40;
    uint64_t loaded_ms : 40; /* the start of its load from the origin, on whichever node */
};

_Static_assert(sizeof(struct stamp) == STORE_STAMP_SIZE, "a stamp fills its place in an entry");

#define STAMP_MOMENT(moment_ms) ((uint64_t)(moment_ms) & (uint64_t)TIME_NEVER)

/* Why the core may want to see a read that memory could answer. */
enum interest {
    INTEREST_HEAT = 1,
    INTEREST_AUDIT = 2
};

/* One for each cache. Only entries of its present epoch count, so a clear takes constant time. */
struct gate {
    _Atomic uint32_t epoch;
    _Atomic int64_t max_unconfirmed_ms;
    _Atomic int64_t fed_ms; /* its feed is confirmed up to here; TIME_NEVER without one */
    _Atomic(const struct bloom *) denier; /* its filter, while that answers nil for suspects */
    _Atomic uint64_t types;               /* of its placeholders, a byte each */
    _Atomic uint8_t interests;
    bool has_many_rows;
    int64_t grace_ms; /* the writer's: how long past its life an entry may still be of use */
};

static inline void gate_set_interest(struct gate *gate, enum interest interest, bool has_it)
{
    uint8_t before = gate->interests,
            after = (uint8_t)(has_it ? before | interest : before & ~interest);
    if (after != before)
        gate->interests = after;
}

static inline bool stamp_is_current(const struct stamp *stamp, const struct gate *gate)
{
    return stamp->epoch == atomic_load_explicit(&gate->epoch, memory_order_acquire);
}

/* Whether what was known to be right at a moment may still be taken to be. */
static inline bool gate_trusts(const struct gate *gate, int64_t known_ms, int64_t now_ms)
{
    return now_ms - known_ms <
           atomic_load_explicit(&gate->max_unconfirmed_ms, memory_order_relaxed);
}

/* Up to when the node has heard of every insert: by DEL if the filter is trusted, else by feed. */
static inline int64_t gate_inserts_ms(const struct gate *gate, bool is_trusted, int64_t log_ms)
{
    return is_trusted ? log_ms : MIN(log_ms, atomic_load(&gate->fed_ms));
}

/* The filter's answer for a key that does not exist. */
static inline struct answer gate_denial(const struct gate *gate)
{
    if (gate->has_many_rows)
        return (struct answer){.source = SOURCE_FILTER, .value = TEXT("[]")};
    return (struct answer){.status = ANSWER_ABSENT, .source = SOURCE_FILTER, .value = TEXT("")};
}

/* A value is known to have been right when it was loaded, and when the node last heard all. */
static inline bool stamp_is_trusted(const struct stamp *stamp, const struct gate *gate,
                                    int64_t confirmed_ms, int64_t now_ms)
{
    return gate_trusts(gate, MAX(confirmed_ms, (int64_t)stamp->loaded_ms), now_ms);
}

static inline struct answer stamp_answer(const struct stamp *stamp, struct text value,
                                         enum answer_source source, int64_t now_ms)
{
    int64_t expires_ms = (int64_t)stamp->expires_ms;
    /* With an initializer GCC builds this on the stack and copies it, which stalls every hit. */
    struct answer answer;
    answer.status = stamp->absent ? ANSWER_ABSENT : ANSWER_OK;
    answer.source = source;
    answer.value = value;
    answer.is_row = stamp->is_row;
    answer.stale = false;
    answer.age_ms = now_ms - (int64_t)stamp->loaded_ms;
    answer.ttl_ms = expires_ms == TIME_NEVER ? TIME_NEVER : MAX(expires_ms - now_ms, 0);
    return answer;
}
