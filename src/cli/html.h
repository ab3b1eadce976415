/*
 * Self-contained pages in the dashboard's look, light and dark. Every string given to these is
 * text, in UTF-8, and never becomes markup. Lack of memory shows in html_save.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

void html_begin(struct buffer *page, const char *title, const char *subtitle);

/* Ends the page, writes it to a file (`-` is standard output) and frees it. */
bool html_save(struct buffer *page, const char *path, struct error *error);

/* `tag` is markup, and may have attributes: `p class=muted`. */
void html_element(struct buffer *page, const char *tag, const char *format, ...) PRINTF_LIKE(3);

/* A card: half of the page's width, or all of it. */
void html_section_begin(struct buffer *page, const char *title, bool whole);
void html_section_end(struct buffer *page);

/* `kinds` has a letter a column: k for a key, n for a number, t for other text. */
void html_table_begin(struct buffer *page, const char *kinds, const char *const *heads);
void html_table_row(struct buffer *page, const char *kinds, const char *const *cells);
void html_table_end(struct buffer *page);

struct html_bar {
    const char *label, *shown; /* before and after the bar */
    double value;
    const char *colour; /* memory, redis, filter, origin, degraded, errors or good */
};

/* One bar a line, scaled to the longest. */
void html_bars(struct buffer *page, const struct html_bar *bars, size_t count);
