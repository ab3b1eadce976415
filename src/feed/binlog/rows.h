/* Table maps, and the row events that they describe. */
#pragma once

#include "feed/binlog/report.h"
#include "feed/binlog/spell.h"

/* Fits a table map, from its count of columns on, to the catalog's table. */
void rows_map(struct table *table, struct cursor *map);

struct rows_event {
    bool has_before, has_after;
    bool has_json_diffs;
    bool hides_cascades;
    uint64_t column_count;
    struct text present[2]; /* which columns each side's images have */
    struct text images;
};

/* Reports each row. False if the event does not fit the map of the table. */
bool rows_report(struct report *report, struct table *table, const struct rows_event *event,
                 const struct transcoder *transcoder);
