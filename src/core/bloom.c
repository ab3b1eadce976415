#include "core/bloom.h"

#include "base/hash.h"
#include "base/macro.h"
#include "base/random.h"

#include <endian.h>
#include <math.h>
#include <stdatomic.h>

enum {
    LINE_WORDS = BLOOM_LINE_BYTES / sizeof(uint64_t),
    PREFETCH_AHEAD = 8,
    BITS_A_TEST = 4,
};

struct bloom_shape bloom_shape(uint64_t capacity, double error_rate)
{
    double bits_per_key = -log2(error_rate);
    /* Lines fill unevenly, which this much more room makes up for. */
    double margin = 1 + bits_per_key / 400;
    double bits = (double)capacity * bits_per_key / M_LN2 * margin;
    return (struct bloom_shape){
        .lines = (uint32_t)CLAMP(ceil(bits / (8 * BLOOM_LINE_BYTES)), 1, UINT32_MAX),
        .bits_per_key = (uint32_t)CLAMP(round(bits_per_key), 1, BLOOM_MAX_BITS_PER_KEY),
    };
}

uint64_t bloom_hash(struct text folded_key)
{
    return hash_text(folded_key, 0);
}

/* The first word of a key's first or second line. */
static size_t line_of(const struct bloom *bloom, uint64_t hash, unsigned half)
{
    return (size_t)((uint64_t)(uint32_t)(hash >> (32 * half)) * bloom->shape.lines >> 32) *
           LINE_WORDS;
}

/* Where a key's bits lie: nine fresh bits of a generator for each, in its lines by turns. */
struct probe {
    struct random random;
    uint64_t supply;
    size_t lines[2], word;
    uint64_t bit;
};

static struct probe probe_begin(const struct bloom *bloom, uint64_t hash)
{
    return (struct probe){{hash}, .lines = {line_of(bloom, hash, 0), line_of(bloom, hash, 1)}};
}

static void probe_step(struct probe *probe, unsigned step)
{
    probe->supply = step % 7 == 0 ? random_next(&probe->random) : probe->supply >> 9;
    probe->word = probe->lines[step % 2] + (probe->supply >> 6) % LINE_WORDS;
    probe->bit = UINT64_C(1) << probe->supply % 64;
}

static uint64_t read_word(const struct bloom *bloom, size_t word)
{
    return atomic_load_explicit(&bloom->words[word], memory_order_relaxed);
}

static void set_bits(struct bloom *bloom, size_t word, uint64_t bits)
{
    atomic_store_explicit(&bloom->words[word], read_word(bloom, word) | bits, memory_order_relaxed);
}

void bloom_add(struct bloom *bloom, uint64_t hash)
{
    struct probe probe = probe_begin(bloom, hash);
    bool is_new = false;
    for (unsigned step = 0; step < bloom->shape.bits_per_key; step++) {
        probe_step(&probe, step);
        is_new |= !(read_word(bloom, probe.word) & probe.bit);
        set_bits(bloom, probe.word, probe.bit);
    }
    bloom->keys += is_new;
}

void bloom_add_all(struct bloom *bloom, const uint64_t *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (unsigned half = 0; half < 2 && i + PREFETCH_AHEAD < count; half++)
            __builtin_prefetch(
                (void *)&bloom->words[line_of(bloom, hashes[i + PREFETCH_AHEAD], half)]);
        bloom_add(bloom, hashes[i]);
    }
}

bool bloom_may_have(const struct bloom *bloom, uint64_t hash)
{
    struct probe probe = probe_begin(bloom, hash);
    uint64_t missing = 0;
    /* Several bits at a time: a branch on each would be mispredicted for most absent keys. */
    for (unsigned step = 0; step < bloom->shape.bits_per_key && !missing;) {
        for (unsigned end = MIN(step + BITS_A_TEST, bloom->shape.bits_per_key); step < end;) {
            probe_step(&probe, step++);
            missing |= ~read_word(bloom, probe.word) & probe.bit;
        }
    }
    return !missing;
}

void bloom_export(const struct bloom *bloom, size_t offset, char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = htole64(read_word(bloom, (offset + at) / sizeof word));
        memcpy(bytes + at, &word, sizeof word);
    }
}

void bloom_merge(struct bloom *bloom, size_t offset, struct text bytes)
{
    for (size_t at = 0; at < bytes.size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes.data + at, sizeof word);
        set_bits(bloom, (offset + at) / sizeof word, le64toh(word));
    }
}
