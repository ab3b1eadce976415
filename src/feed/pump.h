/*
 * Moves one stream's changes to the core: whatever transactions have arrived share one wait for
 * visibility, and a checkpoint follows several times a second. For the feed's thread.
 */
#pragma once

#include "feed/changes.h"
#include "feed/feed.h"
#include "origin/sql/session.h"

struct pump {
    const struct origin_config *origin;
    const struct log *log;
    struct feed_host host;
    struct changes changes;
    struct sql_session *session; /* for lookups, or NULL if there are none */
    int64_t period_ms;

    const struct reader_kind *kind;
    void *reader;
    struct blob *checkpoint; /* the last that it made, or else the one to begin at */
    struct cover *covers;    /* by rule; a cache's is that of its first */
    uint64_t *fingerprints;  /* room for a checkpoint's */
    int64_t marked_ms;       /* of the mark that has yet to be passed, or 0 */
    bool has_caught_up;      /* since this stream was opened */
    unsigned stalls;         /* streams in a row that resumed, and never caught up */
    int64_t quiet_until_ms;  /* for the log */
};

struct cover {
    bool is_covered; /* every change before the stream's position has reached the cache */
    bool has_warned;
};

/* Opens the reader and follows it. Returns true once the node no longer leads. */
bool pump_run(struct pump *pump, struct error *error);

void pump_report(const struct pump *pump, struct lead_report report);
