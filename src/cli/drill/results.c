#include "cli/drill/results.h"

#include "cli/html.h"

#include <inttypes.h>

enum figure {
    FIGURE_QUERIES,
    FIGURE_HIT_RATIO,
    FIGURE_ERRORS,
    FIGURE_STALE,
    FIGURE_PAST_TTL,
    FIGURE_MEDIAN,
    FIGURE_P99,
    FIGURE_COUNT
};

enum {
    CELL_SIZE = 32
};

static const struct {
    const char *field, *head;
    enum {
        COUNT,
        SHARE,
        MILLISECONDS
    } unit;
} figures[FIGURE_COUNT] = {
    {"queries", "Queries", COUNT},         {"hit_ratio", "Hits", SHARE},
    {"errors", "Errors", COUNT},           {"stale_reads", "Stale", COUNT},
    {"past_ttl_reads", "Past ttl", COUNT}, {"median_ms", "Median", MILLISECONDS},
    {"p99_ms", "p99", MILLISECONDS},
};

static const struct {
    const char *field, *label, *colour;
} sides[SIDE_COUNT] = {{"cache_aside", "Cache-aside", "origin"}, {"seawall", "Seawall", "memory"}};

static double value_of(const struct result *result, size_t side, size_t figure)
{
    const struct outcome *outcome = &result->sides[side];
    const double values[FIGURE_COUNT] = {
        (double)outcome->queries,       (double)outcome->hits / (double)result->scenario->reads,
        (double)outcome->errors,        (double)outcome->stale,
        (double)outcome->past_ttl,      (double)outcome->median_us / 1000,
        (double)outcome->p99_us / 1000,
    };
    return values[figure];
}

static const char *show(const struct result *result, size_t side, size_t figure,
                        char cell[CELL_SIZE])
{
    double value = value_of(result, side, figure);
    if (figures[figure].unit == SHARE)
        snprintf(cell, CELL_SIZE, "%.1f%%", value * 100);
    else if (figures[figure].unit == MILLISECONDS)
        snprintf(cell, CELL_SIZE, "%.*f ms", value < 10, value);
    else
        snprintf(cell, CELL_SIZE, "%.0f", value);
    return cell;
}

void results_print(const struct result *result, bool is_first)
{
    if (is_first) {
        printf("%13s", "");
        for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
            printf(" %8s", figures[figure].head);
        putchar('\n');
    }
    printf("\n%s: %s\n", result->scenario->name, result->scenario->story);
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        printf("  %-11s", sides[side].label);
        for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
            printf(" %8s", show(result, side, figure, (char[CELL_SIZE]){0}));
        putchar('\n');
    }
    fflush(stdout);
}

static json_t *side_json(const struct result *result, size_t side)
{
    json_t *object = json_object();
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        double value = value_of(result, side, figure);
        json_t *number =
            figures[figure].unit == COUNT ? json_integer((json_int_t)value) : json_real(value);
        if (json_object_set_new(object, figures[figure].field, number) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

json_t *results_json(const struct result *results, size_t count)
{
    json_t *list = json_array();
    for (const struct result *result = results; result < results + count; result++) {
        const struct scenario *scenario = result->scenario;
        json_t *item = json_pack("{ss ss ss sI sI so so}", "name", scenario->name, "story",
                                 scenario->story, "options", scenario->options, "ttl_ms",
                                 (json_int_t)scenario->ttl_ms, "reads", (json_int_t)scenario->reads,
                                 sides[SIDE_PLAIN].field, side_json(result, SIDE_PLAIN),
                                 sides[SIDE_SEAWALL].field, side_json(result, SIDE_SEAWALL));
        if (json_array_append_new(list, item) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return json_pack("{so}", "scenarios", list);
}

static void write_chart(struct buffer *page, const struct result *result, size_t figure,
                        const char *title)
{
    struct html_bar bars[SIDE_COUNT];
    char cells[SIDE_COUNT][CELL_SIZE];
    for (size_t side = 0; side < SIDE_COUNT; side++)
        bars[side] = (struct html_bar){sides[side].label, show(result, side, figure, cells[side]),
                                       value_of(result, side, figure), sides[side].colour};
    html_element(page, "h3", "%s", title);
    html_bars(page, bars, SIDE_COUNT);
}

static void write_table(struct buffer *page, const struct result *result)
{
    static const char kinds[] = "tnnnnnnn";
    _Static_assert(sizeof kinds == FIGURE_COUNT + 2, "a letter for each column");
    const char *row[1 + FIGURE_COUNT] = {""};
    char cells[FIGURE_COUNT][CELL_SIZE];
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
        row[1 + figure] = figures[figure].head;
    html_table_begin(page, kinds, row);
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        row[0] = sides[side].label;
        for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
            row[1 + figure] = show(result, side, figure, cells[figure]);
        html_table_row(page, kinds, row);
    }
    html_table_end(page);
}

static void write_result(struct buffer *page, const struct result *result)
{
    const struct scenario *scenario = result->scenario;
    html_section_begin(page, scenario->title, false);
    html_element(page, "p", "%s", scenario->story);
    write_chart(page, result, FIGURE_QUERIES, "Queries that reached the database");
    if (scenario->fault == FAULT_RACE)
        write_chart(page, result, FIGURE_STALE, "Stale reads");
    else if (scenario->fault == FAULT_DATABASE_FAILS)
        write_chart(page, result, FIGURE_ERRORS, "Reads that failed");
    else
        write_chart(page, result, FIGURE_P99, "Latency, 99th percentile");
    write_table(page, result);
    html_element(page, "p class=muted",
                 "%" PRId64 " reads at %" PRId64 " a second; a query takes %" PRId64
                 " ms; the ttl is %g s. Seawall's other options: %s.",
                 scenario->reads, scenario->reads_a_second, scenario->query_ms,
                 (double)scenario->ttl_ms / 1000,
                 *scenario->options ? scenario->options : "defaults");
    html_section_end(page);
}

bool results_save_page(const struct result *results, size_t count, const char *path,
                       struct error *error)
{
    struct buffer page = {0};
    html_begin(&page, "Seawall drill",
               "The same traffic and faults, on plain cache-aside and on Seawall");
    for (size_t i = 0; i < count; i++)
        write_result(&page, &results[i]);
    html_section_begin(&page, "How it was measured", true);
    html_element(
        &page, "p",
        "%d clients share the reads. The database is SQLite, slowed down and held to %d "
        "connections, and counts its own queries; one query may ask for several rows. "
        "Cache-aside is GET, on a miss the query, then SET with the ttl, on a real Redis. It "
        "caches absent rows too, and goes to the database when Redis fails.",
        SCENARIO_CLIENTS, SCENARIO_CONNECTIONS);
    html_element(
        &page, "p",
        "A hit was answered by a cache or the filter. A stale read is older than a write whose "
        "DEL had returned. Past ttl counts the last known rows that stale_if_error served. "
        "Latency runs from when a read was due, so a backlog counts.");
    html_section_end(&page);
    return html_save(&page, path, error);
}
