/*
 * An origin's feed on one node: a thread that, while the node leads (core/lead.h), follows the
 * database and reports what to invalidate. It reconnects unaided. One thread at a time may call
 * these, but any may call feed_wake.
 */
#pragma once

#include "core/lead.h"
#include "feed/reader.h"

/* The core, as the feed's thread reaches it. */
struct feed_host {
    struct lead_role (*role)(void *context, uint64_t feed); /* the caller releases its checkpoint */
    void (*report)(void *context, const struct lead_report *report); /* waits until it is settled */
    void *context;
};

struct feed;

/* Whether any cache is served by this origin's feed. */
bool feed_is_used(const struct config *config, const struct origin_config *origin);

/* Does no I/O; fails, with FILE:LINE, if a `keys` query cannot be right. It borrows `config`. */
struct feed *feed_create(const struct config *config, const struct origin_config *origin,
                         const struct log *log, struct error *error);

/* Starts the thread, which waits to be woken. */
bool feed_start(struct feed *feed, const struct feed_host *host, struct error *error);

/* The node's role may have changed. It never blocks. */
void feed_wake(struct feed *feed);

void feed_destroy(struct feed *feed); /* stops it first; accepts NULL */

/* Instead of feed_start: tests each precondition, and changes nothing. */
void feed_check(struct feed *feed, const struct reader_findings *findings);
