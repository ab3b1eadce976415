#include "cli/html.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char style[] =
    ":root{color-scheme:light dark;--page:#f3f5f8;--card:#fff;--text:#16202c;--muted:#5f6d7e;"
    "--line:#e2e7ee;--memory:#1f7ae0;--redis:#0fa3a3;--filter:#8b5cf6;--origin:#e8930c;"
    "--degraded:#8593a5;--errors:#dc3d43;--good:#18864b}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#0d131b;--card:#161e29;--text:#e7edf5;"
    "--muted:#93a1b3;--line:#263140;--memory:#4c9bf5;--redis:#2cc5c5;--filter:#a78bfa;"
    "--origin:#f5ae3d;--errors:#f4696e;--good:#4cc585}}\n"
    "body{max-width:1200px;margin:0 auto;padding:0 20px 20px;background:var(--page);"
    "color:var(--text);font:14px/1.45 system-ui,sans-serif}\n"
    "header{padding:16px 0}h1{margin:0;font-size:21px}h2{margin:0 0 10px;font-size:16px}\n"
    "h3{margin:12px 0 2px;font-size:14px}p{margin:0 0 6px;overflow-wrap:anywhere}\n"
    "main{display:grid;grid-template-columns:repeat(2,minmax(0,1fr));gap:14px}\n"
    "section{padding:16px;border:1px solid var(--line);border-radius:10px;background:var(--card)}\n"
    ".whole{grid-column:1/-1}@media(max-width:900px){section{grid-column:1/-1}}\n"
    ".muted,th{color:var(--muted)}.good{color:var(--good)}.bad{color:var(--errors)}\n"
    "table{width:100%;margin-bottom:8px;border-collapse:collapse}\n"
    "td,th{padding:4px 12px 4px 0;text-align:left;vertical-align:top}\n"
    "th{font-size:13px;font-weight:600}td{border-top:1px solid var(--line)}\n"
    "td.k{font:13px/1.55 ui-monospace,monospace;overflow-wrap:anywhere;min-width:12em}\n"
    ".n{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    ".bars{display:grid;grid-template-columns:auto 1fr auto;gap:4px 12px;align-items:center;"
    "margin-bottom:10px}.bars svg{width:100%;height:14px}\n";

static void html_text(struct buffer *page, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            buffer_printf(page, "&#%d;", *text);
        else
            buffer_append_byte(page, *text);
    }
}

void html_element(struct buffer *page, const char *tag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        page->failed = true;
        return;
    }
    buffer_printf(page, "<%s>", tag);
    html_text(page, text);
    buffer_printf(page, "</%.*s>\n", (int)strcspn(tag, " "), tag);
    free(text);
}

void html_begin(struct buffer *page, const char *title, const char *subtitle)
{
    buffer_printf(page,
                  "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" "
                  "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                  "<style>\n%s</style>\n",
                  style);
    html_element(page, "title", "%s", title);
    buffer_printf(page, "<header>\n");
    html_element(page, "h1", "%s", title);
    html_element(page, "span class=muted", "%s", subtitle);
    buffer_printf(page, "</header>\n<main>\n");
}

bool html_save(struct buffer *page, const char *path, struct error *error)
{
    buffer_printf(page, "</main>\n</html>\n");
    FILE *file = page->failed ? NULL : strcmp(path, "-") == 0 ? stdout : fopen(path, "w");
    bool saved = file && fwrite(page->data, page->size, 1, file) == 1;
    if (file && (file == stdout ? fflush(file) : fclose(file)) != 0)
        saved = false;
    if (page->failed)
        error_set(error, "out of memory");
    else if (!saved)
        error_set(error, "cannot write %s: %m", path);
    buffer_free(page);
    return saved;
}

void html_section_begin(struct buffer *page, const char *title, bool whole)
{
    buffer_printf(page, "<section%s>\n", whole ? " class=whole" : "");
    html_element(page, "h2", "%s", title);
}

void html_section_end(struct buffer *page)
{
    buffer_printf(page, "</section>\n");
}

static void write_row(struct buffer *page, const char *tag, const char *kinds,
                      const char *const *cells)
{
    buffer_printf(page, "<tr>");
    for (size_t i = 0; kinds[i]; i++) {
        buffer_printf(page, "<%s class=%c>", tag, kinds[i]);
        html_text(page, cells[i]);
        buffer_printf(page, "</%s>", tag);
    }
    buffer_printf(page, "</tr>\n");
}

void html_table_begin(struct buffer *page, const char *kinds, const char *const *heads)
{
    buffer_printf(page, "<table>\n");
    write_row(page, "th", kinds, heads);
}

void html_table_row(struct buffer *page, const char *kinds, const char *const *cells)
{
    write_row(page, "td", kinds, cells);
}

void html_table_end(struct buffer *page)
{
    buffer_printf(page, "</table>\n");
}

void html_bars(struct buffer *page, const struct html_bar *bars, size_t count)
{
    double longest = 0;
    for (size_t i = 0; i < count; i++)
        longest = MAX(longest, bars[i].value);
    buffer_printf(page, "<div class=bars>\n");
    for (size_t i = 0; i < count; i++) {
        double percent = bars[i].value > 0 ? MAX(100 * bars[i].value / longest, 0.5) : 0;
        html_element(page, "span", "%s", bars[i].label);
        buffer_printf(
            page, "<svg><rect width=\"%.1f%%\" height=\"14\" rx=\"3\" fill=\"var(--%s)\"/></svg>",
            percent, bars[i].colour);
        html_element(page, "span class=n", "%s", bars[i].shown);
    }
    buffer_printf(page, "</div>\n");
}
