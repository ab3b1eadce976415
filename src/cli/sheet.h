/* Headings, notes and tables of JSON objects, written alike to a terminal or into a page. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

struct sheet {
    struct buffer *page; /* NULL for standard output */
    bool has_begun;
};

enum cell_form {
    CELL_FORM_KEY,
    CELL_FORM_TEXT,
    CELL_FORM_COUNT,
    CELL_FORM_BYTES,
    CELL_FORM_SECONDS,
    CELL_FORM_SHARE,
    CELL_FORM_FIGURE, /* text that lines up as numbers do */
};

struct column {
    const char *head, *field;
    enum cell_form form;
};

enum {
    SHEET_MAX_COLUMNS = 8,
    SHEET_CELL_SIZE = 48,
};

/* A number as people read it: 1,234,567 or 1.5 MB or 1h 5m or 12.5%. */
const char *sheet_number(double number, enum cell_form form, char shown[SHEET_CELL_SIZE]);
#define SHEET_NUMBER(number, form) sheet_number(number, form, (char[SHEET_CELL_SIZE]){0})

/* A member of an object; 0 or "" if it has none. */
double sheet_figure(const json_t *object, const char *field);
const char *sheet_text(const json_t *object, const char *field);

void sheet_begin_section(struct sheet *sheet, const char *title, bool is_wide);
void sheet_end_section(struct sheet *sheet);
void sheet_note(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);

/* `columns` ends with a NULL head. Those for which no row has a value are left out. */
void sheet_table(struct sheet *sheet, const struct column *columns, const json_t *rows);
