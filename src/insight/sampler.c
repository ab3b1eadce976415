#include "insight/sampler.h"

#include "core/key.h"
#include "net/mailbox.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* So a burst is sampled closely, and a steady load at most 16,000 times a second. */
    SEEN_PER_STRIDE = 1 << 17,
    SEEN_OF_A_FLOOD = 1 << 20,
    FADING = 8,
    QUIET_EVENTS = 1 << 13,
    /* A record that begins before the ring's end runs on past it. */
    OVERHANG = sizeof(struct sample) + KEY_MAX_SIZE,
};

struct sampler *sampler_create(size_t capacity, struct mailbox *wake)
{
    struct sampler *sampler = malloc(sizeof *sampler);
    if (!sampler)
        return NULL;
    *sampler = (struct sampler){.trace_limit = UINT32_MAX, .wake = wake, .capacity = capacity};
    sampler->ring =
        mmap(NULL, capacity + OVERHANG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sampler->ring == MAP_FAILED) {
        free(sampler);
        return NULL;
    }
    madvise(sampler->ring, capacity, MADV_NOHUGEPAGE);
    sampler_review(sampler, 0);
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    munmap(sampler->ring, sampler->capacity + OVERHANG);
    free(sampler);
}

/* The gaps are random, or a client that reads in a cycle could hide some of its keys. */
static void plan_next(struct sampler *sampler, struct stream *stream)
{
    uint64_t floods = stream->seen / SEEN_OF_A_FLOOD;
    stream->stride = (uint32_t)(1 + stream->seen / SEEN_PER_STRIDE + floods * floods);
    uint64_t range = 2 * (uint64_t)stream->stride - 1;
    stream->countdown = 1 + (uint32_t)((random_next(&sampler->random) >> 32) * range >> 32);
}

void sampler_review(struct sampler *sampler, int64_t now_ms)
{
    bool was_idle = now_ms - sampler->review_ms >= 1000;
    sampler->review_ms = now_ms + 1000;
    for (struct stream *stream = sampler->streams; stream < sampler->streams + SAMPLE_STREAMS;
         stream++) {
        bool is_quiet = was_idle || stream->seen - stream->seen_before < QUIET_EVENTS;
        stream->seen = stream->seen_before = is_quiet ? 0 : stream->seen - stream->seen / FADING;
        plan_next(sampler, stream);
    }
}

uint32_t sampler_restart(struct sampler *sampler, enum sample_kind stream)
{
    uint32_t weight = sampler->streams[stream].stride;
    sampler->streams[stream].seen += weight;
    plan_next(sampler, &sampler->streams[stream]);
    return weight;
}

/* A sample that finds the ring full is lost. */
static inline void put(struct sampler *sampler, const struct sample *sample, const char *key)
{
    size_t written = atomic_load_explicit(&sampler->written, memory_order_relaxed);
    size_t size = sizeof *sample + sample->key_size;
    size_t used = written + size - atomic_load_explicit(&sampler->released, memory_order_acquire);
    if (used > sampler->capacity)
        return;
    char *at = sampler->ring + (written & (sampler->capacity - 1));
    memcpy(mempcpy(at, sample, sizeof *sample), key, sample->key_size);
    atomic_store_explicit(&sampler->written, written + size, memory_order_release);
    if (used > sampler->capacity / 8 && !sampler->has_woken) {
        sampler->has_woken = true;
        mailbox_wake(sampler->wake);
    }
}

void sampler_add(struct sampler *sampler, enum sample_kind kind, uint32_t weight, struct text key,
                 size_t size)
{
    struct sample sample = {(uint8_t)kind, .key_size = (uint16_t)key.size,
                            .size = (uint32_t)MIN(size, UINT32_MAX), .weight = weight};
    if (key.size <= KEY_MAX_SIZE)
        put(sampler, &sample, key.data);
}

void sampler_trace(struct sampler *sampler, enum sample_kind kind, uint64_t hash, size_t size,
                   bool is_absent, int64_t life_ms)
{
    struct sample sample = {(uint8_t)kind, is_absent, .size = (uint32_t)size,
                            .life_ms = (uint32_t)MIN(MAX(life_ms, 0), UINT32_MAX),
                            .id = (uint32_t)hash};
    put(sampler, &sample, "");
}

/* The ring is large for a burst's sake, and only what waits in it takes memory. */
static void release_taken_pages(struct sampler *sampler)
{
    size_t from = atomic_load_explicit(&sampler->released, memory_order_relaxed);
    size_t end = sampler->taken - sampler->taken % (size_t)getpagesize();
    for (size_t size; from < end; from += size) {
        size_t offset = from & (sampler->capacity - 1);
        size = MIN(end - from, sampler->capacity - offset);
        madvise(sampler->ring + offset, size, MADV_DONTNEED);
    }
    atomic_store_explicit(&sampler->released, end, memory_order_release);
}

void sampler_drain(struct sampler *sampler, sample_visitor *visit, void *context)
{
    size_t taken = sampler->taken;
    size_t written = atomic_load_explicit(&sampler->written, memory_order_acquire);
    while (taken < written) {
        const char *at = sampler->ring + (taken & (sampler->capacity - 1));
        struct sample sample;
        memcpy(&sample, at, sizeof sample);
        visit(context, &sample, (struct text){at + sizeof sample, sample.key_size});
        taken += sizeof sample + sample.key_size;
    }
    sampler->taken = taken;
    release_taken_pages(sampler);
    sampler->has_woken = false;
}
