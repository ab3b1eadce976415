/*
 * Follows the change log from this node's own place in it. Records have consecutive numbers within
 * an epoch, so whatever was trimmed or lost shows as a gap. A node that loses its place drops its
 * own memory tier and takes up the log again at its end.
 */
#pragma once

#include "core/shared.h"

struct follower {
    struct follow_op op;
    bool placed, reading;
    bool resting; /* after a failure, until a round succeeds */
    struct log_position position;
    int64_t deaf_ms; /* when it last took up the log past records that it had not heard, or 0 */

    /* Once it has heard this record, it has heard everything up to that moment. */
    bool expecting;
    uint64_t expected_sequence, expected_round;
    int64_t expected_ms;
    bool was_behind; /* when the present read was sent */
};

void follow_lose_place(struct core *core, const char *why);

/* A round that was asked at `asked_ms` found the log to end at `last`. */
void follow_expect(struct core *core, struct log_position last, int64_t asked_ms);

void follow_run(struct core *core);

/* Whether a record is whole, and the one right after this place. */
bool follow_is_next(struct log_position position, const struct log_record *record);
