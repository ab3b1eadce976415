/*
 * The reports that a node gives by name. Adding one is a line here and its function, which runs on
 * the insight's thread and must not wait.
 *
 * history [SECONDS]: one array a series, one item a second, oldest first, for up to 300 seconds.
 * Counts are summed over caches and origins; a latency is null for a second with no such read.
 *     {"time_ms": [Unix time],
 *      "memory": [], "redis": [], "origin": [], "filter": [], "stale": [], "fallback": [],
 *      "invalid": [], "overloaded": [], "unavailable": [],     reads, by how each was answered
 *      "queries": [], "failed_queries": [],
 *      "memory_p50_ms": [], "memory_p99_ms": [], and the same for "redis" and "origin"}
 *
 * doctor: what went wrong in the last minute, and standing advice. Both lists have one shape.
 *     {"incidents": [{"kind": "penetration", "evidence": "...", "remedy": "...",
 *                     "cache", "origin" or "shard": its name, "keys": []}],  the last two optional
 *      "advice": [...]}
 *
 * hot [COUNT], missed [COUNT]: the keys most read and most missed in about the last minute.
 *     {"keys": [{"key": "...", "cache": if it has one, "count": 0}], "total": of all keys}
 *
 * big [COUNT]: the largest keys seen in the last hour, as big_keys.h describes them.
 *     {"keys": [...]}
 *
 * expiry: when the values in memory expire, as forecast.h describes it.
 *
 * trace: what trace.h keeps, with its records in base64.
 *     {"format": 1, "memory_bytes": 0, "share": of the keys, "is_whole": true, "records": "..."}
 */
#pragma once

#include "insight/insight.h"

/* X(name, most arguments) stands for the function report_name. */
#define INSIGHT_REPORTS(X) \
    X(doctor, 0)           \
    X(history, 1)          \
    X(hot, 1)              \
    X(missed, 1)           \
    X(big, 1)              \
    X(expiry, 0)           \
    X(trace, 0)            \
    /* in the order of the manual */

/* NULL is a failure. `error` already says that memory ran out. */
typedef json_t *report_maker(struct insight *insight, const struct text *arguments, size_t count,
                             struct error *error);

#define REPORT_DECLARE(name, most) report_maker report_##name;
INSIGHT_REPORTS(REPORT_DECLARE)

/* Whether Redis's figures are to be brought up to date first. */
bool report_needs_redis(const struct insight_question *question);

/* Makes the report, and calls `done`. */
void report_answer(struct insight *insight, struct insight_question *question);
