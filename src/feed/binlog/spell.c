#include "feed/binlog/spell.h"

#include "origin/sql/value.h"

enum {
    /* No key is this long in any character set, so converting it would be wasted. */
    MAX_CONVERTED_SIZE = 16 * 1024
};

static void spell_integer(const struct column *column, struct cursor *value, struct buffer *out)
{
    uint64_t sign = UINT64_C(1) << (value->left * 8 - 1),
             number = cursor_little(value, value->left);
    bool is_negative = !column->is_unsigned && (number & sign);
    sql_value_of_integer(is_negative ? sign * 2 - number : number, is_negative, out);
}

/* Groups of nine digits outward from the point; the top bit is set, and all is inverted if
 * negative. */
static void spell_decimal(const struct column *column, struct cursor *value, struct buffer *out)
{
    bool is_negative = !(*value->at & 0x80), is_first = true;
    unsigned whole = column->precision - column->scale;
    char digits[96] = "0";
    unsigned done = 0;
    while (done < column->precision) {
        unsigned count =
            done < whole ? (whole - done - 1) % 9 + 1 : MIN(column->precision - done, 9);
        unsigned size = decimal_size(count);
        uint64_t top = UINT64_C(1) << (size * 8 - 1);
        uint64_t group =
            cursor_big(value, size) ^ (is_first ? top : 0) ^ (is_negative ? top * 2 - 1 : 0);
        for (unsigned i = count; i > 0; i--, group /= 10)
            digits[done + i] = (char)('0' + group % 10);
        done += count;
        is_first = false;
    }
    size_t zeros = strspn(digits, "0"), first = MIN(zeros, whole);
    if (is_negative && zeros <= done)
        buffer_append_byte(out, '-');
    buffer_append(out, (struct text){digits + first, whole + 1 - first});
    if (column->scale > 0)
        buffer_printf(out, ".%s", digits + whole + 1);
}

/* The catalog shows a character beyond the basic plane as '?', so such a label is not known. */
static bool spell_label(const struct column *column, uint64_t index, struct buffer *out)
{
    if (index >= column->labels.count || strchr(column->labels.items[index], '?'))
        return false;
    buffer_append(out, text_of(column->labels.items[index]));
    return true;
}

static bool spell_set(const struct column *column, uint64_t members, struct buffer *out)
{
    for (unsigned index = 0; members; index++, members >>= 1) {
        if ((members & 1) && out->size > 0)
            buffer_append_byte(out, ',');
        if ((members & 1) && !spell_label(column, index, out))
            return false;
    }
    return true;
}

/* The binlog drops the zeros at the end of a value of fixed size. */
static bool restore_zeros(struct cursor *value, size_t size, uint8_t bytes[static 255])
{
    if (size > 255 || value->left > size)
        return false;
    memset(bytes, 0, size);
    memcpy(bytes, value->at, value->left);
    return true;
}

/* As MariaDB prints it: unlike inet_ntop, it shortens even a single group of zeros. */
static void spell_inet6(const uint8_t *bytes, struct buffer *out)
{
    unsigned groups[8];
    size_t gap = 8, gap_size = 0;
    for (size_t i = 0, run = 0; i < 8; i++) {
        groups[i] = (unsigned)bytes[2 * i] << 8 | bytes[2 * i + 1];
        run = groups[i] ? 0 : run + 1;
        if (run > gap_size) {
            gap_size = run;
            gap = i + 1 - run;
        }
    }
    bool holds_inet4 = gap == 0 && (gap_size == 6 || (gap_size == 5 && groups[5] == 0xffff));
    for (size_t i = 0; i < (holds_inet4 ? 6 : 8); i++) {
        if (i == gap)
            buffer_append(out, i == 0 ? TEXT("::") : TEXT(":"));
        else if (i < gap || i >= gap + gap_size)
            buffer_printf(out, i < 7 ? "%x:" : "%x", groups[i]);
    }
    if (holds_inet4)
        buffer_printf(out, "%u.%u.%u.%u", bytes[12], bytes[13], bytes[14], bytes[15]);
}

static bool spell_fixed(const struct column *column, struct cursor *value, struct buffer *out)
{
    uint8_t bytes[255];
    size_t size = column->spelling == SPELL_PADDED_BYTES ? column->width : 16;
    if (!restore_zeros(value, size, bytes))
        return false;
    if (column->spelling == SPELL_UUID)
        sql_value_write_uuid(out, bytes);
    else if (column->spelling == SPELL_INET6)
        spell_inet6(bytes, out);
    else if (column->spelling == SPELL_INET4)
        buffer_printf(out, "%u.%u.%u.%u", bytes[0], bytes[1], bytes[2], bytes[3]);
    else
        buffer_append(out, (struct text){(char *)bytes, size});
    return true;
}

static bool spell(const struct column *column, struct cursor *value,
                  const struct transcoder *transcoder, struct buffer *out)
{
    uint64_t number;
    switch (column->spelling) {
    case SPELL_INTEGER:
        spell_integer(column, value, out);
        return true;
    case SPELL_DECIMAL:
        spell_decimal(column, value, out);
        return true;
    case SPELL_TEXT:
        return value->left <= MAX_CONVERTED_SIZE &&
               transcoder->convert(transcoder->context, column->charset, cursor_rest(value), out);
    case SPELL_ENUM:
        number = cursor_little(value, value->left);
        return number == 0 || spell_label(column, number - 1, out);
    case SPELL_SET:
        return spell_set(column, cursor_little(value, value->left), out);
    case SPELL_BIT:
        number = cursor_big(value, value->left);
        if (column->width == 1)
            buffer_append(out, number ? TEXT("true") : TEXT("false"));
        else
            sql_value_of_integer(number, false, out);
        return true;
    case SPELL_YEAR:
        number = cursor_byte(value);
        sql_value_of_integer(number ? 1900 + number : 0, false, out);
        return true;
    case SPELL_TEMPORAL:
        return spell_temporal(column, value, out);
    case SPELL_PADDED_BYTES:
    case SPELL_UUID:
    case SPELL_INET4:
    case SPELL_INET6:
        return spell_fixed(column, value, out);
    default:
        return false;
    }
}

void spell_cell(struct column *column, enum side side, const struct transcoder *transcoder)
{
    struct cell *cell = &column->cells[side];
    if (cell->kind != CELL_OPAQUE || column->stored == STORED_COMPRESSED_BLOB ||
        column->stored == STORED_COMPRESSED_VARCHAR)
        return;
    if (column->spelling == SPELL_BYTES || (column->spelling == SPELL_TEXT && !column->charset)) {
        cell->kind = CELL_TEXT;
        return;
    }
    struct buffer *out = &column->spelled[side];
    struct cursor value = cursor_of(cell->bytes);
    buffer_clear(out);
    if (spell(column, &value, transcoder, out) && !out->failed)
        *cell = (struct cell){CELL_TEXT, buffer_text(out)};
}
