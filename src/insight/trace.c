#include "insight/trace.h"

#include <stdlib.h>

enum {
    MOST_KEYS = TRACE_RECORDS / 8, /* or too many of the records are first reads */
    MOST_RECORDS_PER_MS = 16,
    THIN_MS = 600000,
    THIN_RECORDS = 1000,
};

struct trace *trace_create(int64_t now_ms)
{
    struct trace *trace = calloc(1, sizeof *trace);
    if (trace) {
        trace->limit = UINT32_MAX;
        trace->is_whole = true;
        trace->room_ms = now_ms;
    }
    return trace;
}

/* A little under, since keys may share a bit. */
static size_t count_keys(const struct trace *trace)
{
    uint8_t seen[TRACE_RECORDS / 8] = {0};
    size_t keys = 0;
    for (size_t i = 0; i < trace->count; i++) {
        size_t bit = random_mix(trace->records[i].id) % TRACE_RECORDS;
        keys += !(seen[bit / 8] >> bit % 8 & 1);
        seen[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
    return keys;
}

static void halve_share(struct trace *trace)
{
    trace->limit /= 2;
    size_t kept = 0;
    double reads = 0;
    for (size_t i = 0; i < trace->count; i++) {
        reads += (double)trace->records[i].reads;
        if (trace->records[i].id > trace->limit)
            continue;
        trace->records[kept] = trace->records[i];
        trace->records[kept++].reads = (float)reads;
        reads = 0;
    }
    trace->reads += reads;
    trace->count = kept;
}

static void make_room(struct trace *trace, int64_t now_ms)
{
    uint32_t took_ms = (uint32_t)now_ms - trace->records[trace->kept].at_ms;
    bool is_costly = trace->count - trace->kept > (size_t)took_ms * MOST_RECORDS_PER_MS;
    if (is_costly || count_keys(trace) > MOST_KEYS)
        halve_share(trace);
    if (trace->count > TRACE_RECORDS - TRACE_RECORDS / 8) {
        size_t dropped = trace->count / 4;
        trace->count -= dropped;
        memmove(trace->records, trace->records + dropped, trace->count * sizeof *trace->records);
        trace->is_whole = false;
    }
    trace->kept = trace->count;
    trace->room_ms = now_ms;
}

void trace_add(struct trace *trace, const struct sample *sample, int64_t now_ms)
{
    if (trace->count == TRACE_RECORDS)
        make_room(trace, now_ms);
    if (sample->id > trace->limit)
        return;
    trace->records[trace->count++] = (struct trace_record){
        .id = sample->id,
        .size = sample->size & ((1U << 30) - 1),
        .is_absent = sample->is_absent,
        .is_invalidation = sample->kind == SAMPLE_INVALIDATED,
        .at_ms = (uint32_t)now_ms,
        .life_ms = sample->life_ms,
        .reads = (float)trace->reads,
    };
    trace->reads = 0;
}

void trace_review(struct trace *trace, int64_t now_ms)
{
    if (trace->limit == UINT32_MAX || now_ms - trace->room_ms < THIN_MS)
        return;
    /* A node that is merely idle keeps what it has. */
    size_t recent = 0;
    double reads = trace->reads;
    for (size_t i = trace->kept; i < trace->count; i++, recent++)
        reads += (double)trace->records[i].reads;
    if (recent >= THIN_RECORDS || reads < 10 * THIN_RECORDS)
        return;
    trace->limit = UINT32_MAX;
    trace->is_whole = false;
    trace->reads = 0;
    trace->count = trace->kept = 0;
}
