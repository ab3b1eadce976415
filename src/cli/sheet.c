#include "cli/sheet.h"

#include "cli/html.h"

#include <stdarg.h>
#include <stdio.h>
#include <utf8proc.h>

enum {
    WIDEST_COLUMN = 60 /* a longer cell pushes its own line out */
};

static void show_count(double number, char *shown)
{
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%.0f", CLAMP(number, 0, 1e18));
    for (int i = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            *shown++ = ',';
        *shown++ = digits[i];
    }
    *shown = '\0';
}

static void show_bytes(double bytes, char *shown)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    snprintf(shown, SHEET_CELL_SIZE, "%.*g %s", bytes < 999.5 ? 3 : 4, bytes, units[unit]);
}

static void show_seconds(double number, char *shown)
{
    static const struct {
        int seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    int seconds = (int)CLAMP(number, 0, INT32_MAX);
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && seconds < units[i].seconds)
        i++;
    int size = sprintf(shown, "%d%c", seconds / units[i].seconds, units[i].letter);
    int rest = i + 1 < COUNT_OF(units) ? seconds % units[i].seconds / units[i + 1].seconds : 0;
    if (rest > 0)
        sprintf(shown + size, " %d%c", rest, units[i + 1].letter);
}

const char *sheet_number(double number, enum cell_form form, char shown[SHEET_CELL_SIZE])
{
    if (form == CELL_FORM_BYTES)
        show_bytes(number, shown);
    else if (form == CELL_FORM_SECONDS)
        show_seconds(number, shown);
    else if (form == CELL_FORM_SHARE)
        snprintf(shown, SHEET_CELL_SIZE, "%.1f%%", 100 * number);
    else
        show_count(number, shown);
    return shown;
}

double sheet_figure(const json_t *object, const char *field)
{
    return json_number_value(json_object_get(object, field));
}

const char *sheet_text(const json_t *object, const char *field)
{
    const char *text = json_string_value(json_object_get(object, field));
    return text ? text : "";
}

void sheet_begin_section(struct sheet *sheet, const char *title, bool is_wide)
{
    if (sheet->page)
        html_section_begin(sheet->page, title, is_wide);
    else
        printf("%s%s\n", sheet->has_begun ? "\n" : "", title);
    sheet->has_begun = true;
}

void sheet_end_section(struct sheet *sheet)
{
    if (sheet->page)
        html_section_end(sheet->page);
}

void sheet_note(struct sheet *sheet, const char *format, ...)
{
    char note[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    if (sheet->page)
        html_element(sheet->page, "p class=muted", "%s", note);
    else
        puts(note);
}

/* ---- Tables ---- */

struct layout {
    size_t count;
    const struct column *columns[SHEET_MAX_COLUMNS];
    char kinds[SHEET_MAX_COLUMNS + 1]; /* as html.h has them */
    int widths[SHEET_MAX_COLUMNS];
};

static const char *cell_of(const json_t *row, const struct column *column, char *shown)
{
    const json_t *value = json_object_get(row, column->field);
    return json_is_number(value) ? sheet_number(json_number_value(value), column->form, shown)
                                 : sheet_text(row, column->field);
}

static int width_of(const char *text)
{
    int width = 0;
    int32_t letter;
    for (ssize_t size; *text && (size = utf8proc_iterate((const uint8_t *)text, -1, &letter)) > 0;
         text += size)
        width += utf8proc_charwidth(letter);
    return width;
}

static struct layout lay_out(const struct column *columns, const json_t *rows)
{
    struct layout layout = {0};
    for (const struct column *column = columns; column->head; column++) {
        int width = 0;
        char shown[SHEET_CELL_SIZE];
        for (size_t i = 0; i < json_array_size(rows); i++) {
            int own = width_of(cell_of(json_array_get(rows, i), column, shown));
            width = MAX(width, own);
        }
        if (width == 0 && column != columns)
            continue;
        layout.columns[layout.count] = column;
        layout.widths[layout.count] = CLAMP(width, width_of(column->head), WIDEST_COLUMN);
        layout.kinds[layout.count++] = "ktn"[MIN(column->form, CELL_FORM_COUNT)];
    }
    return layout;
}

static void print_row(const struct layout *layout, const char *const *cells)
{
    int owed = 0; /* spaces, which a line does not end in */
    for (size_t i = 0; i < layout->count; i++) {
        int padding = MAX(layout->widths[i] - width_of(cells[i]), 0);
        bool is_right = layout->kinds[i] == 'n';
        owed += 2 + (is_right ? padding : 0);
        if (*cells[i]) {
            printf("%*s%s", owed, "", cells[i]);
            owed = 0;
        }
        owed += is_right ? 0 : padding;
    }
    putchar('\n');
}

void sheet_table(struct sheet *sheet, const struct column *columns, const json_t *rows)
{
    if (json_array_size(rows) == 0)
        return;
    struct layout layout = lay_out(columns, rows);
    const char *cells[SHEET_MAX_COLUMNS];
    for (size_t i = 0; i < layout.count; i++)
        cells[i] = layout.columns[i]->head;
    if (sheet->page)
        html_table_begin(sheet->page, layout.kinds, cells);
    else
        print_row(&layout, cells);

    for (size_t row = 0; row < json_array_size(rows); row++) {
        char shown[SHEET_MAX_COLUMNS][SHEET_CELL_SIZE];
        for (size_t i = 0; i < layout.count; i++)
            cells[i] = cell_of(json_array_get(rows, row), layout.columns[i], shown[i]);
        if (sheet->page)
            html_table_row(sheet->page, layout.kinds, cells);
        else
            print_row(&layout, cells);
    }
    if (sheet->page)
        html_table_end(sheet->page);
}
