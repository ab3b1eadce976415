#include "cli/report_page.h"

#include "cli/html.h"
#include "cli/topics.h"

#define DATA_TAG "<script type=\"application/json\" id=\"seawall-report\">"

enum {
    MAX_FILE_SIZE = 256 << 20
};

static void show_findings(struct buffer *page, const json_t *findings, const char *head)
{
    static const char *const subjects[] = {"cache", "origin", "shard"};
    if (json_array_size(findings) == 0)
        return;
    html_table_begin(page, "tktt", (const char *const[]){head, "Of", "Evidence", "Remedy"});
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const json_t *keys = json_object_get(finding, "keys");
        struct buffer of = {0};
        for (size_t j = 0; j < COUNT_OF(subjects); j++)
            buffer_append(&of, text_of(sheet_text(finding, subjects[j])));
        for (size_t j = 0; j < json_array_size(keys); j++)
            buffer_printf(&of, "%s%s",
                          j         ? ", "
                          : of.size ? ": "
                                    : "",
                          json_string_value(json_array_get(keys, j)));
        const char *cells[] = {sheet_text(finding, "kind"), buffer_string(&of),
                               sheet_text(finding, "evidence"), sheet_text(finding, "remedy")};
        page->failed |= of.failed;
        if (!of.failed)
            html_table_row(page, "tktt", cells);
        buffer_free(&of);
    }
    html_table_end(page);
}

static void show_doctor(struct sheet *sheet, const json_t *doctor)
{
    const json_t *incidents = json_object_get(doctor, "incidents");
    size_t count = json_array_size(incidents);
    sheet_begin_section(sheet, "Diagnosis", true);
    if (review_error(doctor))
        sheet_note(sheet, "Not known: %s", review_error(doctor));
    else
        html_element(sheet->page, count ? "p class=bad" : "p class=good", "%s in the last minute.",
                     count ? "Trouble" : "No incident");
    show_findings(sheet->page, incidents, "Incident");
    show_findings(sheet->page, json_object_get(doctor, "advice"), "Advice");
    sheet_end_section(sheet);
}

static void show_traffic(struct sheet *sheet, const json_t *traffic)
{
    static const char *const sources[][2] = {{"memory", "Memory"},
                                             {"redis", "Redis"},
                                             {"filter", "Filter"},
                                             {"origin", "Origin"},
                                             {"degraded", "Stale or fallback"},
                                             {"errors", "Errors"}};
    struct html_bar bars[COUNT_OF(sources)];
    char shown[COUNT_OF(sources)][SHEET_CELL_SIZE];
    sheet_begin_section(sheet, "Traffic", false);
    if (review_error(traffic)) {
        sheet_note(sheet, "Not known: %s", review_error(traffic));
    } else {
        sheet_note(sheet, "Where the caches' reads were answered in the last %s.",
                   SHEET_NUMBER(sheet_figure(traffic, "seconds"), CELL_FORM_SECONDS));
        for (size_t i = 0; i < COUNT_OF(sources); i++) {
            double reads = sheet_figure(traffic, sources[i][0]);
            bars[i] =
                (struct html_bar){sources[i][1], sheet_number(reads, CELL_FORM_COUNT, shown[i]),
                                  reads, sources[i][0]};
        }
        html_bars(sheet->page, bars, COUNT_OF(bars));
    }
    sheet_end_section(sheet);
}

static void show_summary(struct sheet *sheet, const json_t *report)
{
    static const struct column figures[] = {{"Figure", "name", CELL_FORM_TEXT},
                                            {"Now", "now", CELL_FORM_FIGURE},
                                            {"Before", "before", CELL_FORM_FIGURE},
                                            {"Change", "change", CELL_FORM_FIGURE},
                                            {0}};
    static const struct column changes[] = {
        {"Change", "change", CELL_FORM_TEXT}, {"Of", "name", CELL_FORM_KEY}, {0}};
    const json_t *comparison = json_object_get(report, "comparison");
    sheet_begin_section(sheet, "Summary", false);
    sheet_table(sheet, figures, json_object_get(report, "summary"));
    sheet_end_section(sheet);
    show_traffic(sheet, json_object_get(report, "traffic"));
    if (!comparison)
        return;
    const json_t *list = json_object_get(comparison, "changes");
    sheet_begin_section(sheet, "Changes", true);
    sheet_note(sheet, "Compared with the report of %s.%s", sheet_text(comparison, "time"),
               json_array_size(list) ? "" : " No finding has come or gone.");
    sheet_table(sheet, changes, list);
    sheet_end_section(sheet);
}

/* With no `<` in it, nothing in the data can end the element. */
static int embed(const char *bytes, size_t size, void *page)
{
    for (size_t i = 0; i < size; i++)
        buffer_append(page, bytes[i] == '<' ? TEXT("\\u003c") : (struct text){bytes + i, 1});
    return 0;
}

bool report_page_save(const json_t *report, const char *path, struct error *error)
{
    struct buffer page = {0};
    struct sheet sheet = {.page = &page};
    html_begin(&page, "Seawall report", sheet_text(report, "time"));
    show_summary(&sheet, report);
    show_doctor(&sheet, json_object_get(report, "doctor"));
    topics_show(&sheet, report);
    buffer_append(&page, TEXT(DATA_TAG));
    page.failed |= json_dump_callback(report, embed, &page, JSON_COMPACT) != 0;
    buffer_append(&page, TEXT("</script>\n"));
    return html_save(&page, path, error);
}

static bool read_file(const char *path, struct buffer *bytes, struct error *error)
{
    FILE *file = fopen(path, "r");
    char chunk[16384];
    for (size_t size;
         file && bytes->size < MAX_FILE_SIZE && (size = fread(chunk, 1, sizeof chunk, file)) > 0;)
        buffer_append(bytes, (struct text){chunk, size});
    bool ok =
        (file && !ferror(file) && buffer_string(bytes)) || FAIL(error, "cannot read %s: %m", path);
    if (file)
        fclose(file);
    return ok;
}

json_t *report_page_load(const char *path, struct error *error)
{
    struct buffer bytes = {0};
    json_t *report = NULL;
    if (read_file(path, &bytes, error)) {
        const char *tag = strstr(bytes.data, DATA_TAG);
        const char *data = tag ? tag + strlen(DATA_TAG) : text_trim_line(buffer_text(&bytes)).data;
        report = json_loads(data, JSON_DISABLE_EOF_CHECK, NULL);
        json_int_t format = json_integer_value(json_object_get(report, "seawall_report"));
        if (format == 0)
            error_set(error, "%s is not a report of Seawall's, or is cut short", path);
        else if (format != REPORT_FORMAT)
            error_set(error, "%s is in format %lld, and this version reads format %d", path, format,
                      REPORT_FORMAT);
        if (format != REPORT_FORMAT) {
            json_decref(report);
            report = NULL;
        }
    }
    buffer_free(&bytes);
    return report;
}
