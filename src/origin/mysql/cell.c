#include "origin/mysql/cell.h"

#include <ctype.h>

enum {
    BINARY_CHARSET = 63,
    FLOATING_DECIMALS = 31, /* a field's `decimals` when they are not fixed */
};

/* MariaDB sends JSON and UUID columns as text, and says what they are apart. */
static bool has_attribute(const MYSQL_FIELD *field, enum mariadb_field_attr_t which,
                          const char *word)
{
    MARIADB_CONST_STRING value;
    return mariadb_field_attr(&value, field, which) == 0 &&
           text_is((struct text){value.str, value.length}, word);
}

enum sql_type mysql_cell_type(const MYSQL_FIELD *field)
{
    switch (field->type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG:
    case MYSQL_TYPE_YEAR:
        return SQL_INTEGER;
    case MYSQL_TYPE_BIT:
        return field->length == 1 ? SQL_BOOLEAN : SQL_INTEGER;
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL:
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
        return SQL_NUMBER;
    case MYSQL_TYPE_DATE:
        return SQL_DATE;
    case MYSQL_TYPE_DATETIME:
        return SQL_DATETIME;
    case MYSQL_TYPE_TIMESTAMP:
        return SQL_INSTANT;
    case MYSQL_TYPE_TIME:
        return SQL_TIME;
    case MYSQL_TYPE_JSON:
        return SQL_JSON;
    case MYSQL_TYPE_NULL:
        return SQL_UNKNOWN;
    default:
        if (has_attribute(field, MARIADB_FIELD_ATTR_FORMAT_NAME, "json"))
            return SQL_JSON;
        if (has_attribute(field, MARIADB_FIELD_ATTR_DATA_TYPE_NAME, "uuid"))
            return SQL_UUID;
        return field->charsetnr == BINARY_CHARSET ? SQL_BINARY : SQL_TEXT;
    }
}

/* The type that the library is asked to store a field as. */
static enum enum_field_types stored_type(const MYSQL_FIELD *field)
{
    enum sql_type type = mysql_cell_type(field);
    if (type == SQL_INTEGER && field->type != MYSQL_TYPE_BIT)
        return MYSQL_TYPE_LONGLONG;
    if (type == SQL_DATE || type == SQL_DATETIME || type == SQL_INSTANT || type == SQL_TIME ||
        field->type == MYSQL_TYPE_FLOAT || field->type == MYSQL_TYPE_DOUBLE)
        return field->type;
    return MYSQL_TYPE_BLOB;
}

MYSQL_BIND mysql_cell_bind_column(struct mysql_cell *cell, const MYSQL_FIELD *field)
{
    return (MYSQL_BIND){
        .buffer_type = stored_type(field),
        .buffer = cell->bytes,
        .buffer_length = sizeof cell->bytes,
        .length = &cell->size,
        .is_null = &cell->is_null,
        .is_unsigned = (field->flags & UNSIGNED_FLAG) != 0,
    };
}

static bool read_integer(struct text text, uint64_t *bits)
{
    int64_t integer;
    if (text_to_integer(text, &integer)) {
        *bits = (uint64_t)integer;
        return true;
    }
    *bits = 0;
    for (size_t i = 0; i < text.size; i++)
        if (!isdigit((unsigned char)text.data[i]) || __builtin_mul_overflow(*bits, 10, bits) ||
            __builtin_add_overflow(*bits, text.data[i] - '0', bits))
            return false;
    return true;
}

/* A number must go as one: a string would be compared as a double, which loses digits. */
MYSQL_BIND mysql_cell_bind_param(struct mysql_cell *cell, struct sql_value param)
{
    MYSQL_BIND integer = {.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &cell->integer};
    if (param.type == SQL_BOOLEAN) {
        cell->integer = param.text.data[0] == 't';
        return integer;
    }
    if (param.type == SQL_INTEGER && read_integer(param.text, &cell->integer)) {
        integer.is_unsigned = param.text.data[0] != '-' && cell->integer > INT64_MAX;
        return integer;
    }
    if (param.type == SQL_PACKED_UUID) {
        sql_value_pack_uuid(param.text.data, cell->bytes);
        param = (struct sql_value){SQL_BINARY, {cell->bytes, UUID_BYTES}};
    }
    bool is_number = param.type == SQL_INTEGER || param.type == SQL_NUMBER;
    bool has_zone = param.type == SQL_INSTANT && param.text.data[param.text.size - 1] == 'Z';
    return (MYSQL_BIND){
        .buffer_type = is_number                  ? MYSQL_TYPE_NEWDECIMAL
                       : param.type == SQL_BINARY ? MYSQL_TYPE_BLOB
                                                  : MYSQL_TYPE_STRING,
        .buffer = (void *)param.text.data,
        .buffer_length = param.text.size - has_zone, /* the session is in UTC */
    };
}

static struct text read_time(const MYSQL_TIME *time, enum enum_field_types type, struct buffer *out)
{
    out->size = 0;
    if (type != MYSQL_TYPE_TIME)
        buffer_printf(out, "%04u-%02u-%02u", time->year, time->month, time->day);
    if (type == MYSQL_TYPE_DATE)
        return buffer_text(out);
    const char *before = type != MYSQL_TYPE_TIME ? " " : time->neg ? "-" : "";
    buffer_printf(out, "%s%02u:%02u:%02u", before, time->hour, time->minute, time->second);
    if (time->second_part) {
        buffer_printf(out, ".%06lu", time->second_part);
        while (!out->failed && out->data[out->size - 1] == '0')
            out->size--;
    }
    return buffer_text(out);
}

/* What is computed from a DOUBLE(9,2) has fixed decimals too, but is rounded to them only at times.
 */
static struct sql_value read_float(const struct mysql_cell *cell, const MYSQL_FIELD *field,
                                   struct buffer *scratch)
{
    bool is_single = field->type == MYSQL_TYPE_FLOAT;
    double number = is_single ? cell->single : cell->real;
    if (field->decimals >= FLOATING_DECIMALS)
        return sql_value_of_float(number, is_single, scratch);
    scratch->size = 0;
    buffer_printf(scratch, "%.*f", (int)field->decimals, number);
    return (struct sql_value){SQL_NUMBER, buffer_text(scratch)};
}

/* A BIT comes as bytes; but one that is computed, such as MAX(flag), may come as decimal digits. */
static uint64_t read_bits(const struct mysql_cell *cell, const MYSQL_FIELD *field)
{
    struct text text = {cell->bytes, MIN(cell->size, sizeof cell->bytes)};
    uint64_t bits = 0, number;
    for (size_t i = 0; i < text.size; i++)
        bits = bits << 8 | (unsigned char)text.data[i];
    bool fits =
        text.size == (field->length + 7) / 8 && (field->length >= 64 || bits >> field->length == 0);
    bool is_computed = (field->flags & BINARY_FLAG) && !*field->org_name;
    return (is_computed || !fits) && read_integer(text, &number) ? number : bits;
}

static struct text read_bytes(MYSQL_STMT *statement, unsigned index, const struct mysql_cell *cell,
                              struct buffer *out)
{
    if (cell->size <= sizeof cell->bytes)
        return (struct text){cell->bytes, cell->size};
    out->size = 0;
    MYSQL_BIND whole = {.buffer_type = MYSQL_TYPE_BLOB,
                        .buffer = buffer_reserve(out, cell->size),
                        .buffer_length = cell->size};
    if (whole.buffer && mysql_stmt_fetch_column(statement, &whole, index, 0) == 0)
        out->size = cell->size;
    else
        out->failed = true;
    return buffer_text(out);
}

struct sql_value mysql_cell_read(MYSQL_STMT *statement, unsigned index,
                                 const struct mysql_cell *cell, enum sql_type type,
                                 struct buffer *scratch)
{
    if (cell->is_null)
        return (struct sql_value){SQL_NULL, TEXT("")};
    const MYSQL_FIELD *field = &mariadb_stmt_fetch_fields(statement)[index];
    enum enum_field_types stored = stored_type(field);
    struct sql_value value = {mysql_cell_type(field), TEXT("")};
    if (stored == MYSQL_TYPE_FLOAT || stored == MYSQL_TYPE_DOUBLE)
        return read_float(cell, field, scratch);

    if (stored == MYSQL_TYPE_LONGLONG) {
        bool negative = !(field->flags & UNSIGNED_FLAG) && cell->integer > INT64_MAX;
        value = sql_value_of_integer(negative ? -cell->integer : cell->integer, negative, scratch);
    } else if (stored != MYSQL_TYPE_BLOB) {
        value.text = read_time(&cell->time, stored, scratch);
    } else if (field->type == MYSQL_TYPE_BIT) {
        value = sql_value_of_integer(read_bits(cell, field), false, scratch);
    } else {
        value.text = read_bytes(statement, index, cell, scratch);
    }
    if ((type == SQL_JSON && value.type == SQL_TEXT) ||
        (type == SQL_BOOLEAN && value.type == SQL_INTEGER))
        value.type = type;
    return value;
}
