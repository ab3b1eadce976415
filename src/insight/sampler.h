/*
 * What one worker samples of its reads. A sample takes no lock and allocates nothing: it goes into
 * a ring, which the insight's thread empties every second, or when woken by some thousands of them.
 *
 * A stream takes every read at first, then ever fewer, each with the weight of those that it stands
 * for; a quiet second starts it afresh. Apart from that, every read of the keys whose hashes are
 * under a limit goes to the trace (trace.h).
 */
#pragma once

#include "base/macro.h"
#include "base/random.h"
#include "core/request.h"

#include <stdatomic.h>

enum {
    BIG_KEY_BYTES = 10 << 10,
    BIG_KEY_ELEMENTS = 5000,
    BIG_KEY_TYPE_SIZE = 16,
};

enum sample_kind {
    SAMPLE_READ,
    SAMPLE_MISS,
    SAMPLE_BIG,
    SAMPLE_PASSED, /* a command that went on to Redis */
    SAMPLE_STREAMS,
    SAMPLE_TRACED = SAMPLE_STREAMS,
    SAMPLE_INVALIDATED, /* of a traced key */
    /* A big key that a scan has found, after its type; its weight is its elements. Empty for a new
     * scan. */
    SAMPLE_SCANNED,
};

struct sample {
    uint8_t kind;
    bool is_absent;
    uint16_t key_size;
    uint32_t size; /* of the value; for the trace, with the key */
    union {
        uint32_t weight;
        uint32_t life_ms; /* for the trace */
    };
    uint32_t id; /* for the trace: the low half of the key's hash */
};

struct sampler {
    struct stream {
        uint32_t countdown, stride;
        uint64_t seen, seen_before; /* fades; and what it was when this second began */
    } streams[SAMPLE_STREAMS];
    _Atomic uint32_t trace_limit; /* the insight's to set */
    int64_t review_ms;
    struct random random;
    struct mailbox *wake;

    char *ring;
    size_t capacity; /* a power of two, of several pages */
    _Atomic size_t written;
    _Atomic bool has_woken;
    size_t taken;
    _Atomic size_t released; /* the whole pages of `taken`, which the worker may use again */
    struct sampler *next;
};

/* ---- For the worker ---- */

void sampler_review(struct sampler *sampler, int64_t now_ms);

static inline void sampler_set_time(struct sampler *sampler, int64_t now_ms)
{
    if (now_ms >= sampler->review_ms)
        sampler_review(sampler, now_ms);
}

uint32_t sampler_restart(struct sampler *sampler, enum sample_kind stream);

/* Counts an event. Returns its weight as a sample, which is mostly 0. */
static inline uint32_t sampler_draw(struct sampler *sampler, enum sample_kind stream)
{
    return --sampler->streams[stream].countdown ? 0 : sampler_restart(sampler, stream);
}

void sampler_add(struct sampler *sampler, enum sample_kind kind, uint32_t weight, struct text key,
                 size_t size);

void sampler_trace(struct sampler *sampler, enum sample_kind kind, uint64_t hash, size_t size,
                   bool is_absent, int64_t life_ms);

static inline void sampler_offer(struct sampler *sampler, enum sample_kind stream, struct text key,
                                 size_t size)
{
    uint32_t weight = sampler_draw(sampler, stream);
    if (weight)
        sampler_add(sampler, stream, weight, key, size);
}

static inline bool sampler_traces(const struct sampler *sampler, uint64_t hash)
{
    return (uint32_t)hash <= atomic_load_explicit(&sampler->trace_limit, memory_order_relaxed);
}

/* A read missed if neither tier had a value for it. `hash` is hit_hash of the key. */
static ALWAYS_INLINE void sampler_note_read(struct sampler *sampler, struct text key, uint64_t hash,
                                            const struct answer *answer)
{
    bool has_value = answer->status == ANSWER_OK, is_absent = answer->status == ANSWER_ABSENT;
    size_t size = has_value ? answer->value.size : 0;
    sampler_offer(sampler, SAMPLE_READ, key, size);
    if (!has_value || answer->source > SOURCE_REDIS)
        sampler_offer(sampler, SAMPLE_MISS, key, size);
    if (size > BIG_KEY_BYTES)
        sampler_offer(sampler, SAMPLE_BIG, key, size);
    if (sampler_traces(sampler, hash)) {
        bool is_kept = (has_value || is_absent) && answer->source <= SOURCE_ORIGIN;
        sampler_trace(sampler, SAMPLE_TRACED, hash, key.size + size, is_absent,
                      is_kept ? answer->ttl_ms : 0);
    }
}

/* ---- For the insight's thread ---- */

/* `wake` is rung when the ring fills up. */
struct sampler *sampler_create(size_t capacity, struct mailbox *wake);
void sampler_destroy(struct sampler *sampler);

typedef void sample_visitor(void *context, const struct sample *sample, struct text key);
void sampler_drain(struct sampler *sampler, sample_visitor *visit, void *context);
