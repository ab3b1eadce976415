/*
 * What the decoder tells its sink. An XA transaction's rows are logged when it is prepared, long
 * before they may be visible, so they are also kept, and told again when it commits.
 */
#pragma once

#include "feed/binlog/catalog.h"

/* All zeros but for `sink` and `tables` to begin with. */
struct report {
    struct reader_sink sink;
    const struct watched_table *tables;
    size_t table_count;
    uint64_t transaction; /* a number for the current one; never 0 */
    bool has_told;        /* of anything, since its user last reset this */

    struct held *holding, *prepared;
    size_t held_size;
};

void report_free(struct report *report);

void report_row(struct report *report, size_t table, const struct cell *before,
                const struct cell *after);

/* `why` must be a literal. */
void report_table(struct report *report, struct table *table, const char *why);
void report_everything(struct report *report, const char *why);

/* Keeps what follows, and files it under `xid`; or with an empty one, drops it. */
void report_hold(struct report *report);
void report_prepare(struct report *report, struct text xid);

/* One that was not kept, or was prepared before the stream began, may have changed anything. */
void report_resolve(struct report *report, struct text xid, bool commits);
