#include "feed/binlog/report.h"

#include "base/arena.h"

#include <stdlib.h>

enum {
    MAX_HELD_SIZE = 16 << 20,
    /* What each transaction counts as besides its rows, which also bounds their number. */
    HELD_OVERHEAD = 4096,
};

/* One call of the sink: of `table` if it has a `why`, else of `row`. */
struct note {
    struct note *next;
    size_t table;
    const char *why;
    struct cell *cells[2];
};

struct held {
    struct held *next;
    struct arena arena;
    const char *xid;
    struct note *notes;
    size_t size;
};

static void drop(struct report *report, struct held **link)
{
    struct held *held = *link;
    if (!held)
        return;
    *link = held->next;
    report->held_size -= held->size;
    arena_free(&held->arena);
    free(held);
}

void report_free(struct report *report)
{
    drop(report, &report->holding);
    while (report->prepared)
        drop(report, &report->prepared);
}

static bool charge(struct report *report, size_t size)
{
    report->holding->size += size;
    report->held_size += size;
    return report->held_size <= MAX_HELD_SIZE;
}

static bool keep_cells(struct report *report, struct note *note, enum side side,
                       const struct cell *cells)
{
    if (!cells)
        return true;
    struct arena *arena = &report->holding->arena;
    size_t count = report->tables[note->table].column_count;
    struct cell *kept = note->cells[side] = arena_allocate(arena, count + 1, sizeof *kept);
    for (size_t i = 0; kept && i < count; i++) {
        kept[i] = cells[i];
        if (!charge(report, 2 * sizeof *kept + cells[i].bytes.size) ||
            (cells[i].bytes.data && !(kept[i].bytes.data = arena_copy(arena, cells[i].bytes))))
            return false;
    }
    return kept;
}

static void keep(struct report *report, size_t table, const char *why, const struct cell *before,
                 const struct cell *after)
{
    struct held *held = report->holding;
    struct note *note = arena_allocate(&held->arena, 1, sizeof *note);
    if (note) {
        *note = (struct note){.next = held->notes, .table = table, .why = why};
        held->notes = note;
    }
    if (!note || !charge(report, 2 * sizeof *note) || !keep_cells(report, note, BEFORE, before) ||
        !keep_cells(report, note, AFTER, after))
        drop(report, &report->holding);
}

void report_row(struct report *report, size_t table, const struct cell *before,
                const struct cell *after)
{
    report->has_told = true;
    report->sink.row(report->sink.context, table, before, after);
    if (report->holding)
        keep(report, table, NULL, before, after);
}

static void tell_table(struct report *report, size_t table, const char *why)
{
    report->has_told = true;
    report->sink.table(report->sink.context, table, why);
    if (report->holding)
        keep(report, table, why, NULL, NULL);
}

void report_table(struct report *report, struct table *table, const char *why)
{
    if (table->cleared == report->transaction)
        return;
    table->cleared = report->transaction;
    for (const struct watcher *watcher = table->watchers; watcher; watcher = watcher->next)
        tell_table(report, watcher->index, why);
}

void report_everything(struct report *report, const char *why)
{
    for (size_t i = 0; i < report->table_count; i++)
        tell_table(report, i, why);
}

void report_hold(struct report *report)
{
    drop(report, &report->holding);
    report->holding = calloc(1, sizeof *report->holding);
    if (report->holding && !charge(report, HELD_OVERHEAD))
        drop(report, &report->holding);
}

static struct held **find(struct report *report, struct text xid)
{
    struct held **link = &report->prepared;
    while (*link && !text_equal(text_of((*link)->xid), xid))
        link = &(*link)->next;
    return link;
}

void report_prepare(struct report *report, struct text xid)
{
    struct held *held = report->holding;
    if (xid.size > 0)
        drop(report, find(report, xid));
    if (held && xid.size > 0 && (held->xid = arena_copy(&held->arena, xid))) {
        held->next = report->prepared;
        report->prepared = held;
        report->holding = NULL;
    }
    drop(report, &report->holding);
}

void report_resolve(struct report *report, struct text xid, bool commits)
{
    struct held **link = find(report, xid);
    if (commits && !*link)
        report_everything(report, "the commit of an XA transaction whose rows are not known");
    for (const struct note *note = commits && *link ? (*link)->notes : NULL; note;
         note = note->next) {
        if (note->why)
            tell_table(report, note->table, note->why);
        else
            report_row(report, note->table, note->cells[BEFORE], note->cells[AFTER]);
    }
    drop(report, link);
}
