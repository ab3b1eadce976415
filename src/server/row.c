#include "server/row.h"

#include <ctype.h>
#include <stdlib.h>
#include <utf8proc.h>

enum {
    REPLACEMENT_CHARACTER = 0xFFFD
};

struct scanner {
    const char *at, *end;
    struct buffer *unescaped; /* has room for all the input, so it never moves */
};

static void skip_spaces(struct scanner *scanner)
{
    while (scanner->at < scanner->end && (unsigned char)*scanner->at <= ' ')
        scanner->at++;
}

static bool take(struct scanner *scanner, char byte)
{
    skip_spaces(scanner);
    bool found = scanner->at < scanner->end && *scanner->at == byte;
    scanner->at += found;
    return found;
}

/* Moves from after an opening quote to after the closing one. */
static bool skip_string(struct scanner *scanner)
{
    for (;;) {
        const char *quote = memchr(scanner->at, '"', (size_t)(scanner->end - scanner->at));
        if (!quote)
            return false;
        const char *backslashes = quote;
        while (backslashes > scanner->at && backslashes[-1] == '\\')
            backslashes--;
        scanner->at = quote + 1;
        if ((quote - backslashes) % 2 == 0)
            return true;
    }
}

/* The UTF-16 unit that `at` spells as \uXXXX, or -1. */
static int32_t read_unit(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        digits[i] = at[2 + i];
        if (!isxdigit((unsigned char)digits[i]))
            return -1;
    }
    return (int32_t)strtol(digits, NULL, 16);
}

/* Writes what the escape at `at` stands for, and returns its end. */
static const char *unescape_one(const char *at, const char *end, struct buffer *out)
{
    int32_t point = read_unit(at, end);
    if (point < 0) {
        static const char letters[] = "nrtbf", meanings[] = "\n\r\t\b\f";
        const char *letter = memchr(letters, at[1], sizeof letters - 1);
        out->data[out->size++] = *(letter ? &meanings[letter - letters] : &at[1]);
        return at + 2;
    }
    at += 6;
    int32_t low = read_unit(at, end);
    if (point >= 0xD800 && point < 0xDC00 && low >= 0xDC00 && low < 0xE000) {
        point = 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00);
        at += 6;
    } else if (point >= 0xD800 && point < 0xE000) {
        point = REPLACEMENT_CHARACTER;
    }
    out->size += (size_t)utf8proc_encode_char(point, (uint8_t *)out->data + out->size);
    return at;
}

static bool read_string(struct scanner *scanner, struct text *string)
{
    const char *at = scanner->at;
    if (!skip_string(scanner))
        return false;
    const char *end = scanner->at - 1;
    *string = (struct text){at, (size_t)(end - at)};
    if (!memchr(at, '\\', string->size))
        return true;

    struct buffer *out = scanner->unescaped;
    size_t start = out->size;
    while (at < end) {
        if (*at == '\\')
            at = unescape_one(at, end, out);
        else
            out->data[out->size++] = *at++;
    }
    *string = (struct text){out->data + start, out->size - start};
    return true;
}

/* Reads any value but a string, as it is written. */
static bool read_literal(struct scanner *scanner, struct text *literal)
{
    const char *start = scanner->at;
    for (size_t depth = 0; scanner->at < scanner->end;) {
        char byte = *scanner->at;
        if (depth == 0 && (byte == ',' || byte == '}' || byte == ']' || (unsigned char)byte <= ' '))
            break;
        scanner->at++;
        if (byte == '{' || byte == '[')
            depth++;
        else if (byte == '}' || byte == ']')
            depth--;
        else if (byte == '"' && !skip_string(scanner))
            return false;
    }
    *literal = (struct text){start, (size_t)(scanner->at - start)};
    return literal->size > 0;
}

static bool read_column(struct scanner *scanner, struct buffer *table)
{
    struct column column;
    if (!take(scanner, '"') || !read_string(scanner, &column.name) || !take(scanner, ':'))
        return false;
    bool is_string = take(scanner, '"');
    if (is_string ? !read_string(scanner, &column.value) : !read_literal(scanner, &column.value))
        return false;
    if (is_string || !text_equal(column.value, TEXT("null")))
        buffer_append(table, (struct text){(const char *)&column, sizeof column});
    return true;
}

static bool read_object(struct scanner *scanner, struct buffer *table)
{
    if (!take(scanner, '{'))
        return false;
    if (take(scanner, '}'))
        return true;
    do {
        if (!read_column(scanner, table))
            return false;
    } while (take(scanner, ','));
    return take(scanner, '}');
}

enum row_status row_parse(struct row *row, struct text json)
{
    buffer_clear(&row->table);
    buffer_clear(&row->unescaped);
    if (!buffer_reserve(&row->unescaped, json.size))
        return ROW_NO_MEMORY;
    struct scanner scanner = {json.data, json.data + json.size, &row->unescaped};
    bool is_object = read_object(&scanner, &row->table);
    skip_spaces(&scanner);
    if (!is_object || scanner.at < scanner.end)
        return ROW_MALFORMED;
    row->columns = (const struct column *)(void *)row->table.data;
    row->count = row->table.size / sizeof(struct column);
    return row->table.failed ? ROW_NO_MEMORY : ROW_READY;
}

const struct column *row_find(const struct row *row, struct text name)
{
    for (size_t i = 0; i < row->count; i++)
        if (text_equal(row->columns[i].name, name))
            return &row->columns[i];
    return NULL;
}

void row_free(struct row *row)
{
    buffer_free(&row->table);
    buffer_free(&row->unescaped);
}
