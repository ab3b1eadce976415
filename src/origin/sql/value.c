#include "origin/sql/value.h"

#include "origin/json.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Whether `text` begins as `form`, in which 9 stands for any digit. */
static bool begins_as(struct text text, const char *form)
{
    for (size_t i = 0; form[i]; i++)
        if (i == text.size ||
            (form[i] == '9' ? !isdigit((unsigned char)text.data[i]) : text.data[i] != form[i]))
            return false;
    return true;
}

/* MySQL pads a ZEROFILL column. */
static struct text without_padding(struct text number)
{
    while (begins_as(number, "09"))
        number = (struct text){number.data + 1, number.size - 1};
    return number;
}

static struct text truth(struct text text)
{
    return begins_as(text, "1") || begins_as(text, "t") ? TEXT("true") : TEXT("false");
}

/* Where the space between a date and a time is, or 0 if the text has no such form. */
static size_t find_time(struct text text)
{
    for (size_t i = 4; i < MIN(text.size, 9); i++)
        if (begins_as((struct text){text.data + i, text.size - i}, "-99-99 99:99"))
            return i + 6;
    return 0;
}

/* `start` is where `value` has been written, with the same bytes up to its time. */
static void mend_time(struct buffer *out, size_t start, struct sql_value value)
{
    size_t space = find_time(value.text);
    if (space && !out->failed)
        out->data[start + space] = 'T';
    if (space && value.type == SQL_INSTANT)
        buffer_append_byte(out, 'Z');
}

void sql_value_write_bytes(struct buffer *out, struct sql_value value)
{
    size_t start = out->size;
    if (value.type == SQL_INTEGER || value.type == SQL_NUMBER)
        value.text = without_padding(value.text);
    buffer_append(out, value.type == SQL_BOOLEAN ? truth(value.text) : value.text);
    if (value.type == SQL_DATETIME || value.type == SQL_INSTANT)
        mend_time(out, start, value);
}

static void write_time(struct buffer *out, struct sql_value value)
{
    size_t start = out->size + 1;
    json_write_string(out, value.text);
    if (out->failed || out->size - start != value.text.size + 1)
        return; /* it needed escapes, so it is no time */
    out->size--;
    mend_time(out, start, value);
    buffer_append_byte(out, '"');
}

void sql_value_write_json(struct buffer *out, struct sql_value value)
{
    bool is_number = value.type == SQL_INTEGER ||
                     (value.type == SQL_NUMBER && json_spells_number(without_padding(value.text)));
    if (value.type == SQL_NULL)
        buffer_append(out, TEXT("null"));
    else if (is_number || value.type == SQL_BOOLEAN)
        sql_value_write_bytes(out, value);
    else if (value.type == SQL_BINARY)
        json_write_base64(out, value.text);
    else if (value.type == SQL_DATETIME || value.type == SQL_INSTANT)
        write_time(out, value);
    else if (value.type != SQL_JSON || !json_write_document(out, value.text))
        json_write_string(out, value.text);
}

void sql_value_write_uuid(struct buffer *out, const void *bytes)
{
    const uint8_t *from = bytes;
    for (size_t i = 0; i < UUID_BYTES; i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            buffer_append_byte(out, '-');
        buffer_append_byte(out, "0123456789abcdef"[from[i] >> 4]);
        buffer_append_byte(out, "0123456789abcdef"[from[i] & 15]);
    }
}

const char *sql_value_pack_uuid(const char *text, void *bytes)
{
    uint8_t *to = bytes;
    for (size_t i = 0; i < UUID_BYTES; i++, text += 2) {
        text += *text == '-';
        if (!isxdigit((uint8_t)text[0]) || !isxdigit((uint8_t)text[1]))
            return NULL;
        to[i] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    }
    return text;
}

struct sql_value sql_value_of_float(double number, bool is_single, struct buffer *scratch)
{
    if (isnan(number))
        return (struct sql_value){SQL_NUMBER, TEXT("NaN")};
    if (isinf(number))
        return (struct sql_value){SQL_NUMBER, number > 0 ? TEXT("Infinity") : TEXT("-Infinity")};
    for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        scratch->size = 0;
        buffer_printf(scratch, "%.*g", digits, number);
        const char *written = buffer_string(scratch);
        if (!written || (is_single ? strtof(written, NULL) : strtod(written, NULL)) == number)
            break;
    }
    return (struct sql_value){SQL_NUMBER, buffer_text(scratch)};
}

struct sql_value sql_value_of_integer(uint64_t magnitude, bool negative, struct buffer *scratch)
{
    char digits[21], *end = digits + sizeof digits, *start = end;
    do
        *--start = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative)
        *--start = '-';
    scratch->size = 0;
    buffer_append(scratch, (struct text){start, (size_t)(end - start)});
    return (struct sql_value){SQL_INTEGER, buffer_text(scratch)};
}

static bool has_any(struct text text, const char *bytes)
{
    for (; *bytes; bytes++)
        if (memchr(text.data, *bytes, text.size))
            return true;
    return false;
}

/* Whether `text` is `form` and perhaps a fraction of a second, with no zero at its end. */
static bool ends_as_time(struct text text, const char *form)
{
    if (!begins_as(text, form))
        return false;
    struct text rest = {text.data + strlen(form), text.size - strlen(form)};
    if (rest.size == 0)
        return true;
    char fraction[] = ".999999";
    fraction[MIN(rest.size, sizeof fraction - 1)] = '\0';
    return rest.size > 1 && rest.size < sizeof fraction && begins_as(rest, fraction) &&
           rest.data[rest.size - 1] != '0';
}

const char *sql_value_check_spelling(enum sql_type type, struct text text)
{
    bool is_number = json_spells_number(text) && !text_equal(text, TEXT("-0"));
    switch (type) {
    case SQL_INTEGER:
        return is_number && !has_any(text, ".eE") ? NULL : "an integer in its plain spelling";
    case SQL_NUMBER:
        return is_number && !has_any(text, "eE") ? NULL : "a number in its plain spelling";
    case SQL_BOOLEAN:
        return text_equal(text, truth(text)) ? NULL : "true or false";
    case SQL_DATE:
        return text.size == 10 && begins_as(text, "9999-99-99") ? NULL : "a date, as YYYY-MM-DD";
    case SQL_DATETIME:
        return ends_as_time(text, "9999-99-99T99:99:99") ? NULL : "a time, as YYYY-MM-DDThh:mm:ss";
    case SQL_INSTANT:
        return text.size > 0 && text.data[--text.size] == 'Z' &&
                       ends_as_time(text, "9999-99-99T99:99:99")
                   ? NULL
                   : "a time in UTC, as YYYY-MM-DDThh:mm:ssZ";
    case SQL_TIME:
        return ends_as_time(text, "99:99:99") ? NULL : "a time of day, as hh:mm:ss";
    default:
        return NULL;
    }
}
