#include "cli/comparison.h"

#include "cli/sheet.h"
#include "insight/key_names.h"

#include <math.h>

/* ---- Figures ---- */

static const struct figure {
    const char *name, *path[3];
    enum cell_form form;
} figures[] = {
    {"Hit ratio", {"traffic", "hit_ratio"}, CELL_FORM_SHARE},
    {"Reads", {"traffic", "reads"}, CELL_FORM_COUNT},
    {"Origin queries", {"traffic", "queries"}, CELL_FORM_COUNT},
    {"Failed reads", {"traffic", "errors"}, CELL_FORM_COUNT},
    {"Incidents", {"doctor", "incidents"}, CELL_FORM_COUNT},
    {"Keys in Redis", {"expiry", "redis", "keys"}, CELL_FORM_COUNT},
    {"Keys that never expire", {"expiry", "redis", "without_expiry"}, CELL_FORM_COUNT},
    {"Expiry waves in Redis", {"expiry", "redis", "waves"}, CELL_FORM_COUNT},
    {"Expiry waves in memory", {"expiry", "memory", "waves"}, CELL_FORM_COUNT},
    {"Big keys", {"big", "big"}, CELL_FORM_COUNT},
    {"Badly formed names", {"names", "bad"}, CELL_FORM_COUNT},
};

/* A list counts as its length. NAN if the report lacks it. */
static double read_figure(const json_t *report, const struct figure *figure)
{
    for (size_t i = 0; i < COUNT_OF(figure->path) && figure->path[i]; i++)
        report = json_object_get(report, figure->path[i]);
    if (json_is_array(report))
        return (double)json_array_size(report);
    return json_is_number(report) ? json_number_value(report) : (double)NAN;
}

static json_t *describe_change(double change, enum cell_form form)
{
    if (isnan(change) || change == 0)
        return NULL;
    if (form == CELL_FORM_SHARE)
        return json_sprintf("%+.1f points", 100 * change);
    return json_sprintf("%c%s", change > 0 ? '+' : '-', SHEET_NUMBER(fabs(change), form));
}

bool comparison_summarize(json_t *report, const json_t *old)
{
    json_t *rows = json_array();
    bool failed = false;
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        double now = read_figure(report, figure), before = read_figure(old, figure);
        if (isnan(now))
            continue;
        failed |= json_array_append_new(
            rows, json_pack("{ss ss ss* so*}", "name", figure->name, "now",
                            SHEET_NUMBER(now, figure->form), "before",
                            isnan(before) ? NULL : SHEET_NUMBER(before, figure->form), "change",
                            describe_change(now - before, figure->form)));
    }
    return json_object_set_new(report, "summary", rows) == 0 && !failed;
}

/* ---- Lists ---- */

static const struct listing {
    const char *topic, *list;
    const char *name, *figure; /* fields of an item */
    const char *come, *gone;   /* NULL if that is no news */
    const char *total;         /* the topic's count of what the list may show only a part of */
} listings[] = {
    {"doctor", "incidents", "kind", NULL, "New incident", "Incident over", NULL},
    {"doctor", "advice", "kind", NULL, "New advice", "Advice no longer given", NULL},
    {"big", "keys", "key", "bytes", "New big key", "No longer big", "big"},
    {"hot", "keys", "key", "count", NULL, NULL, NULL},
    {"missed", "keys", "key", "count", NULL, NULL, NULL},
    {"names", "keys", "key", "problem", NULL, "Bad name gone", "bad"},
};

/* What a list that is cut short lacks may still be there. */
static bool is_complete(const struct listing *listing, const json_t *topic)
{
    return !listing->total || sheet_figure(topic, listing->total) <=
                                  (double)json_array_size(json_object_get(topic, listing->list));
}

static const json_t *find_item(const json_t *list, const json_t *item, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *other = json_array_get(list, i);
        if (strcmp(sheet_text(item, name), sheet_text(other, name)) == 0 &&
            strcmp(sheet_text(item, "cache"), sheet_text(other, "cache")) == 0 &&
            sheet_figure(item, "database") == sheet_figure(other, "database"))
            return other;
    }
    return NULL;
}

static bool add_change(json_t *changes, const char *change, const char *name)
{
    return !change || json_array_append_new(
                          changes, json_pack("{ss ss}", "change", change, "name", name)) == 0;
}

static bool compare_topic(const struct listing *listing, const json_t *topic, const json_t *old,
                          const struct key_router *router, json_t *changes)
{
    const json_t *now = json_object_get(topic, listing->list);
    const json_t *before = json_object_get(old, listing->list);
    bool ok = true;
    for (size_t i = 0; ok && before && i < json_array_size(now); i++) {
        json_t *item = json_array_get(now, i);
        const json_t *earlier = find_item(before, item, listing->name);
        json_t *figure = listing->figure ? json_object_get(earlier, listing->figure) : NULL;
        bool is_new = !earlier && is_complete(listing, old);
        if (is_new)
            ok = add_change(changes, listing->come, sheet_text(item, listing->name));
        if (listing->figure && (is_new || json_is_number(figure)))
            ok = ok && json_object_set_new(item, "before",
                                           is_new ? json_string("new") : json_incref(figure)) == 0;
    }
    for (size_t i = 0; ok && now && i < json_array_size(before); i++) {
        const json_t *item = json_array_get(before, i);
        const char *name = sheet_text(item, listing->name);
        bool is_key = listing->figure != NULL;
        if (is_complete(listing, topic) && !find_item(now, item, listing->name) &&
            !(is_key && key_is_sensitive(router, text_of(name))))
            ok = add_change(changes, listing->gone, name);
    }
    return ok;
}

bool comparison_add(json_t *report, const json_t *old, const struct key_router *router)
{
    json_t *changes = json_array();
    bool ok = true;
    for (const struct listing *at = listings; ok && at < listings + COUNT_OF(listings); at++)
        ok = compare_topic(at, json_object_get(report, at->topic), json_object_get(old, at->topic),
                           router, changes);
    json_t *comparison = json_pack("{ss so}", "time", sheet_text(old, "time"), "changes", changes);
    return json_object_set_new(report, "comparison", comparison) == 0 && ok;
}
