/*
 * Every read of a share of the keys, chosen by hash, for replaying at other memory sizes. The share
 * shrinks until the trace is long enough for its keys and cheap to keep. For one thread.
 */
#pragma once

#include "insight/sampler.h"

enum {
    TRACE_FORMAT = 1,
    TRACE_RECORDS = 1 << 17,
};

/* It leaves the node as it lies in memory, so a change to it is a new TRACE_FORMAT. */
struct trace_record {
    uint32_t id;
    uint32_t size : 30, is_absent : 1, is_invalidation : 1;
    uint32_t at_ms, life_ms; /* the first wraps around */
    float reads;             /* of all keys, since the record before */
};

struct trace {
    uint32_t limit;  /* on an id */
    bool is_whole;   /* it goes back to the node's start */
    double reads;    /* since the last record */
    int64_t room_ms; /* when room was last made */
    size_t count, kept;
    struct trace_record records[TRACE_RECORDS];
};

/* Free it with free(). */
struct trace *trace_create(int64_t now_ms);

void trace_add(struct trace *trace, const struct sample *sample, int64_t now_ms);

/* Starts afresh with all keys if the traffic has become too thin for the share. */
void trace_review(struct trace *trace, int64_t now_ms);
