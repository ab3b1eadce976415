/*
 * A Bloom filter that keeps each key's bits in two cache lines. One line would double the error
 * rate at 0.1%; two come within a few percent of the classic formula's size. One writer, and any
 * number of readers. Its bits are a stored format: nodes share them.
 */
#pragma once

#include "base/text.h"

struct bloom_shape {
    uint32_t lines, bits_per_key;
};

struct bloom {
    struct bloom_shape shape;
    uint64_t capacity, keys; /* the keys that it was sized for, and about how many it has */
    _Alignas(64) _Atomic uint64_t words[];
};

enum {
    BLOOM_LINE_BYTES = 64,
    BLOOM_MAX_BITS_PER_KEY = 32,
};

struct bloom_shape bloom_shape(uint64_t capacity, double error_rate);

static inline size_t bloom_bits_bytes(struct bloom_shape shape)
{
    return (size_t)shape.lines * BLOOM_LINE_BYTES;
}

/* The same on every node. */
uint64_t bloom_hash(struct text folded_key);

void bloom_add(struct bloom *bloom, uint64_t hash);
void bloom_add_all(struct bloom *bloom, const uint64_t *hashes, size_t count);
bool bloom_may_have(const struct bloom *bloom, uint64_t hash);

/* Copies bits out, or adds bits to those it has, as little-endian words from a byte offset. */
void bloom_export(const struct bloom *bloom, size_t offset, char *bytes, size_t size);
void bloom_merge(struct bloom *bloom, size_t offset, struct text bytes);
