#include "feed/binlog/rows.h"

#include "feed/binlog/cascade.h"

void rows_map(struct table *table, struct cursor *map)
{
    struct text types = cursor_take(map, cursor_packed(map));
    struct cursor metadata = cursor_of(cursor_take(map, cursor_packed(map)));
    size_t room = table->column_count + (table->has_hidden_columns ? CATALOG_MAX_HIDDEN : 0);
    table->mapped_count = 0;
    if (map->failed || types.size < table->column_count || types.size > room)
        return;
    for (size_t i = 0; i < types.size; i++)
        if (!column_map(&table->columns[i], (uint8_t)types.data[i], &metadata))
            return;
    if (metadata.left == 0)
        table->mapped_count = types.size;
}

/* The sizes of the bitmaps at the start of each image. */
struct image_sizes {
    size_t nulls[2], diffs;
};

static struct image_sizes measure(const struct table *table, const struct rows_event *event)
{
    size_t before = 0, after = 0, json = 0;
    for (size_t i = 0; i < table->mapped_count; i++) {
        before += event->has_before && bitmap_has(event->present[BEFORE], i);
        after += event->has_after && bitmap_has(event->present[AFTER], i);
        json += table->columns[i].stored == STORED_JSON;
    }
    return (struct image_sizes){{(before + 7) / 8, (after + 7) / 8}, (json + 7) / 8};
}

static void read_image(struct table *table, const struct rows_event *event, enum side side,
                       const struct image_sizes *sizes, struct cursor *images)
{
    /* A JSON diff is framed like a value, and as opaque bytes it differs from the old value. */
    if (side == AFTER && event->has_json_diffs && (cursor_packed(images) & 1))
        cursor_take(images, sizes->diffs);
    struct text nulls = cursor_take(images, sizes->nulls[side]);
    bool is_update = side == AFTER && event->has_before;
    for (size_t i = 0, seen = 0; i < table->mapped_count && !images->failed; i++) {
        struct column *column = &table->columns[i];
        if (!bitmap_has(event->present[side], i))
            column->cells[side] = (struct cell){
                .kind = is_update && !column->is_generated ? CELL_SAME : CELL_UNKNOWN};
        else if (bitmap_has(nulls, seen++))
            column->cells[side] = (struct cell){.kind = CELL_NULL};
        else
            column->cells[side] = (struct cell){CELL_OPAQUE, column_take(column, images)};
    }
}

static const struct cell *gather(struct watcher *watcher, enum side side)
{
    for (size_t i = 0; i < watcher->watched->column_count; i++) {
        const struct column *column = watcher->columns[i];
        watcher->cells[side][i] = column ? column->cells[side] : (struct cell){0};
    }
    return watcher->cells[side];
}

/* A table that keeps its history logs a delete as an update of a column that nobody watches. */
static void report_versioned(struct report *report, struct watcher *watcher)
{
    struct cell *before = watcher->cells[BEFORE], *after = watcher->cells[AFTER];
    for (size_t i = 0; i < watcher->watched->column_count; i++)
        if (after[i].kind == CELL_SAME)
            after[i] = before[i];
    report_row(report, watcher->index, before, NULL);
    report_row(report, watcher->index, NULL, after);
}

static void report_one(struct report *report, struct table *table, const struct rows_event *event,
                       const struct transcoder *transcoder)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].is_key && event->has_before)
            spell_cell(&table->columns[i], BEFORE, transcoder);
        if (table->columns[i].is_key && event->has_after)
            spell_cell(&table->columns[i], AFTER, transcoder);
    }
    for (struct watcher *watcher = table->watchers; watcher; watcher = watcher->next) {
        const struct cell *before = event->has_before ? gather(watcher, BEFORE) : NULL;
        const struct cell *after = event->has_after ? gather(watcher, AFTER) : NULL;
        if (table->is_versioned && before && after)
            report_versioned(report, watcher);
        else
            report_row(report, watcher->index, before, after);
    }
    if (!event->hides_cascades || !event->has_before)
        return;
    if (event->has_after)
        cascade_row(report, table, CHANGE_UPDATE);
    if (!event->has_after || table->is_versioned)
        cascade_row(report, table, CHANGE_DELETE);
}

bool rows_report(struct report *report, struct table *table, const struct rows_event *event,
                 const struct transcoder *transcoder)
{
    if (table->mapped_count == 0 || event->column_count != table->mapped_count)
        return false;
    struct image_sizes sizes = measure(table, event);
    struct cursor images = cursor_of(event->images);
    /* An insert of nothing but defaults can be an image of no bytes. */
    do {
        size_t left = images.left;
        if (event->has_before)
            read_image(table, event, BEFORE, &sizes, &images);
        if (event->has_after)
            read_image(table, event, AFTER, &sizes, &images);
        if (images.failed || (images.left == left && left > 0))
            return false;
        report_one(report, table, event, transcoder);
    } while (images.left > 0);
    return true;
}
