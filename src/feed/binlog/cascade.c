#include "feed/binlog/cascade.h"

static const char cascade[] = "a foreign key's cascade";

static void follow_blindly(struct report *report, struct link *link, enum change change);

/* Whether `next` refers to a column that `link` sets. */
static bool is_chained(const struct link *link, const struct link *next)
{
    for (size_t i = 0; i < next->parent_names.count; i++)
        if (!next->parent_columns[i] || next->parent_columns[i]->is_generated ||
            link_sets(link, next->parent_names.items[i]))
            return true;
    return false;
}

/* Goes on from the child's rows that `change` of a parent row has reached. */
static void pass_on(struct report *report, const struct link *link, enum change change)
{
    bool deletes = change == CHANGE_DELETE && link->deletes;
    for (struct link *next = link->child->links; next; next = next->next)
        if (deletes || is_chained(link, next))
            follow_blindly(report, next, deletes ? CHANGE_DELETE : CHANGE_UPDATE);
}

static void follow_blindly(struct report *report, struct link *link, enum change change)
{
    uint64_t *followed = &link->followed[change == CHANGE_UPDATE];
    if (!(link->fired_by & change) || *followed == report->transaction)
        return;
    *followed = report->transaction;
    report_table(report, link->child, cascade);
    pass_on(report, link, change);
}

static bool may_have_changed(const struct column *column)
{
    if (!column)
        return true;
    const struct cell *before = &column->cells[BEFORE], *after = &column->cells[AFTER];
    return after->kind != CELL_SAME &&
           (after->kind == CELL_UNKNOWN || after->kind != before->kind ||
            !text_equal(before->bytes, after->bytes));
}

static bool fires(const struct link *link, enum change change)
{
    if (!(link->fired_by & change))
        return false;
    for (size_t i = 0; i < link->parent_names.count; i++)
        if (change == CHANGE_DELETE || may_have_changed(link->parent_columns[i]))
            return true;
    return false;
}

/* The child's rows as far as the parent's row tells. */
static const struct cell *derive(const struct link *link, struct watcher *watcher, enum side side)
{
    for (size_t i = 0; i < watcher->watched->column_count; i++) {
        const struct column *source = link_source(link, watcher->watched->columns[i].name);
        enum side known = source && source->cells[side].kind == CELL_SAME ? BEFORE : side;
        watcher->cells[side][i] = source ? source->cells[known] : (struct cell){0};
    }
    return watcher->cells[side];
}

void cascade_row(struct report *report, struct table *table, enum change change)
{
    for (struct link *link = table->links; link; link = link->next) {
        if (!fires(link, change))
            continue;
        struct table *child = link->child;
        for (struct watcher *watcher = child->watchers; watcher; watcher = watcher->next) {
            if (child->is_doubted || !link_gives_keys(link, watcher)) {
                report_table(report, child, cascade);
                break;
            }
            report_row(report, watcher->index, derive(link, watcher, BEFORE), NULL);
            if (change == CHANGE_UPDATE)
                report_row(report, watcher->index, NULL, derive(link, watcher, AFTER));
        }
        pass_on(report, link, change);
    }
}

void cascade_table(struct report *report, struct table *table, const char *why)
{
    report_table(report, table, why);
    for (struct link *link = table->links; link; link = link->next) {
        follow_blindly(report, link, CHANGE_DELETE);
        follow_blindly(report, link, CHANGE_UPDATE);
    }
}
