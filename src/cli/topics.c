#include "cli/topics.h"

#include "cli/html.h"

#include <stdio.h>

#define COUNT_IN(object, field) SHEET_NUMBER(sheet_figure(object, field), CELL_FORM_COUNT)

static void show_counted(struct sheet *sheet, const json_t *topic, const char *head,
                         const char *noun)
{
    const struct column columns[] = {{"Key", "key", CELL_FORM_KEY},
                                     {"Cache", "cache", CELL_FORM_TEXT},
                                     {head, "count", CELL_FORM_COUNT},
                                     {"Before", "before", CELL_FORM_COUNT},
                                     {0}};
    sheet_note(sheet, "%s %s in about the last minute.", COUNT_IN(topic, "total"), noun);
    sheet_table(sheet, columns, json_object_get(topic, "keys"));
}

static void show_hot(struct sheet *sheet, const json_t *topic)
{
    show_counted(sheet, topic, "Reads", "reads");
}

static void show_missed(struct sheet *sheet, const json_t *topic)
{
    show_counted(sheet, topic, "Misses", "misses");
}

static void show_big(struct sheet *sheet, const json_t *topic)
{
    static const struct column columns[] = {
        {"Key", "key", CELL_FORM_KEY},        {"Database", "database", CELL_FORM_COUNT},
        {"Type", "type", CELL_FORM_TEXT},     {"Elements", "elements", CELL_FORM_COUNT},
        {"Size", "bytes", CELL_FORM_BYTES},   {"Before", "before", CELL_FORM_BYTES},
        {"Advice", "advice", CELL_FORM_TEXT}, {0}};
    sheet_note(sheet, "%s over 10 KB or 5,000 elements; %s scanned in Redis.",
               COUNT_IN(topic, "big"), COUNT_IN(topic, "scanned"));
    sheet_table(sheet, columns, json_object_get(topic, "keys"));
}

static void show_spans(struct sheet *sheet, const json_t *spans, const char *colour)
{
    struct html_bar bars[16];
    char labels[COUNT_OF(bars)][2][SHEET_CELL_SIZE];
    size_t count = MIN(json_array_size(spans), COUNT_OF(bars));
    while (count > 0 && sheet_figure(json_array_get(spans, count - 1), "keys") == 0)
        count--;
    double start = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *span = json_array_get(spans, i);
        double keys = sheet_figure(span, "keys"), end = sheet_figure(span, "within_seconds");
        snprintf(labels[i][0], SHEET_CELL_SIZE, "%.16s %s %.16s",
                 SHEET_NUMBER(start, CELL_FORM_SECONDS), end > 0 ? "to" : "or",
                 end > 0 ? SHEET_NUMBER(end, CELL_FORM_SECONDS) : "more");
        sheet_number(keys, CELL_FORM_COUNT, labels[i][1]);
        bars[i] = (struct html_bar){labels[i][0], labels[i][1], keys, colour};
        start = end;
        if (!sheet->page)
            printf("  %-12s%12s\n", bars[i].label, bars[i].shown);
    }
    if (sheet->page)
        html_bars(sheet->page, bars, count);
}

static void show_forecast(struct sheet *sheet, const json_t *topic, const char *tier,
                          const char *title)
{
    static const struct column columns[] = {{"Wave of", "mostly", CELL_FORM_KEY},
                                            {"In", "in_seconds", CELL_FORM_SECONDS},
                                            {"Keys", "keys", CELL_FORM_COUNT},
                                            {0}};
    const json_t *forecast = json_object_get(topic, tier);
    const json_t *waves = json_object_get(forecast, "waves");
    if (review_error(forecast))
        sheet_note(sheet, "%s: %s", title, review_error(forecast));
    if (!waves)
        return;
    sheet_note(sheet, "%s: %s keys, of which %s never expire. %s", title,
               COUNT_IN(forecast, "keys"), COUNT_IN(forecast, "without_expiry"),
               json_array_size(waves) ? "Some expire in waves; spread them with jitter."
                                      : "No wave.");
    show_spans(sheet, json_object_get(forecast, "spans"), tier);
    sheet_table(sheet, columns, waves);
}

static void show_expiry(struct sheet *sheet, const json_t *topic)
{
    show_forecast(sheet, topic, "redis", "Redis");
    show_forecast(sheet, topic, "memory", "Memory");
}

static void show_names(struct sheet *sheet, const json_t *topic)
{
    static const struct column columns[] = {{"Key", "key", CELL_FORM_KEY},
                                            {"Problem", "problem", CELL_FORM_TEXT},
                                            {"Before", "before", CELL_FORM_TEXT},
                                            {0}};
    sheet_note(sheet, "%s of Redis's %s keys are not named business:entity:id.",
               COUNT_IN(topic, "bad"), COUNT_IN(topic, "scanned"));
    sheet_table(sheet, columns, json_object_get(topic, "keys"));
}

void topics_show(struct sheet *sheet, const json_t *review)
{
    static const struct {
        const char *title;
        void (*show)(struct sheet *sheet, const json_t *topic);
    } sections[TOPIC_COUNT] = {
        [TOPIC_HOT] = {"Hottest keys", show_hot},
        [TOPIC_MISSED] = {"Most missed keys", show_missed},
        [TOPIC_BIG] = {"Big keys", show_big},
        [TOPIC_EXPIRY] = {"Expiry forecast", show_expiry},
        [TOPIC_NAMES] = {"Names", show_names},
    };
    for (enum topic i = 0; i < TOPIC_COUNT; i++) {
        const json_t *topic = json_object_get(review, topic_names[i]);
        if (!topic)
            continue;
        sheet_begin_section(sheet, sections[i].title, i == TOPIC_BIG);
        if (review_error(topic))
            sheet_note(sheet, "Not known: %s", review_error(topic));
        else
            sections[i].show(sheet, topic);
        sheet_end_section(sheet);
    }
}
