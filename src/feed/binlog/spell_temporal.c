/* Dates and times in ISO 8601, from each of the formats that the servers store them in. */
#include "feed/binlog/spell.h"

#include <time.h>

enum {
    MILLION = 1000 * 1000
};

struct parts {
    bool is_negative;
    unsigned year, month, day, hour, minute, second, microsecond;
};

/* What the last digit of a fraction with so many digits is worth, in microseconds. */
static const unsigned digit_us[] = {MILLION, 100000, 10000, 1000, 100, 10, 1};

/* Takes the lowest place off a number in mixed radix. */
static unsigned take(uint64_t *number, unsigned radix)
{
    unsigned place = (unsigned)(*number % radix);
    *number /= radix;
    return place;
}

static void split_clock(uint64_t *number, unsigned radix, unsigned hours, struct parts *parts)
{
    parts->second = take(number, radix);
    parts->minute = take(number, radix);
    parts->hour = take(number, hours);
}

static void split_date(uint64_t number, unsigned days, unsigned months, struct parts *parts)
{
    parts->day = take(&number, days);
    parts->month = take(&number, months);
    parts->year = (unsigned)number;
}

/* Second 0 is not a moment, but the date of zeros. */
static void split_epoch(uint64_t seconds, struct parts *parts)
{
    struct tm utc;
    if (seconds == 0 || !gmtime_r(&(time_t){(time_t)seconds}, &utc))
        return;
    parts->year = (unsigned)utc.tm_year + 1900;
    parts->month = (unsigned)utc.tm_mon + 1;
    parts->day = (unsigned)utc.tm_mday;
    split_clock(&seconds, 60, 24, parts);
}

/* The distance of a stored number from the one that stands for zero. */
static uint64_t magnitude(uint64_t number, uint64_t zero, struct parts *parts)
{
    parts->is_negative = number < zero;
    return number < zero ? zero - number : number - zero;
}

/* Bit fields, the high byte first, then a byte for each two digits of the fraction. */
static void read_current(const struct column *column, struct cursor *value, struct parts *parts)
{
    unsigned fraction_size = (column->scale + 1u) / 2;
    uint64_t top = UINT64_C(1) << (value->left * 8 - 1), number = cursor_big(value, value->left);
    if (column->stored != STORED_TIMESTAMP)
        number = magnitude(number, top, parts);
    parts->microsecond =
        take(&number, 1u << fraction_size * 8) * digit_us[(size_t)fraction_size * 2];
    if (column->stored == STORED_TIMESTAMP) {
        split_epoch(number, parts);
    } else {
        split_clock(&number, 64, column->stored == STORED_TIME ? 1024 : 32, parts);
        split_date(number, 32, 13, parts);
    }
}

/* Before MySQL 5.6: the decimal digits as one number. */
static void read_old(const struct column *column, struct cursor *value, struct parts *parts)
{
    uint64_t number = cursor_little(value, value->left), sign = 1 << 23;
    if (column->stored == STORED_OLD_TIMESTAMP) {
        split_epoch(number, parts);
    } else if (column->stored == STORED_OLD_TIME) {
        number = magnitude(number ^ sign, sign, parts);
        split_clock(&number, 100, 1000, parts);
    } else {
        split_clock(&number, 100, 100, parts);
        split_date(number, 100, 100, parts);
    }
}

/* MariaDB 5.3's fractions: a count of the column's smallest unit. */
static void read_old_fraction(const struct column *column, struct cursor *value,
                              struct parts *parts)
{
    unsigned unit_us = digit_us[column->scale];
    if (column->stored == STORED_OLD_TIMESTAMP) {
        split_epoch(cursor_big(value, 4), parts);
        parts->microsecond = (unsigned)cursor_big(value, value->left) * unit_us;
        return;
    }
    uint64_t number = cursor_big(value, value->left);
    bool is_time = column->stored == STORED_OLD_TIME;
    if (is_time)
        number = magnitude(number, UINT64_C(839) * 3600 * (MILLION / unit_us), parts);
    parts->microsecond = take(&number, MILLION / unit_us) * unit_us;
    split_clock(&number, 60, is_time ? 1000 : 24, parts);
    split_date(number, 32, 13, parts);
}

bool spell_temporal(const struct column *column, struct cursor *value, struct buffer *out)
{
    struct parts parts = {0};
    if (column->stored == STORED_DATE)
        split_date(cursor_little(value, 3), 32, 16, &parts);
    else if (column->stored >= STORED_TIMESTAMP)
        read_current(column, value, &parts);
    else if (column->scale == 0)
        read_old(column, value, &parts);
    else
        read_old_fraction(column, value, &parts);

    if (column->declared != STORED_TIME)
        buffer_printf(out, "%04u-%02u-%02u", parts.year, parts.month, parts.day);
    if (column->declared == STORED_DATE)
        return true;
    const char *lead = column->declared != STORED_TIME ? "T" : parts.is_negative ? "-" : "";
    buffer_printf(out, "%s%02u:%02u:%02u", lead, parts.hour, parts.minute, parts.second);
    if (parts.microsecond > 0) {
        int digits = 6;
        for (; parts.microsecond % 10 == 0; digits--)
            parts.microsecond /= 10;
        buffer_printf(out, ".%0*u", digits, parts.microsecond);
    }
    if (column->declared == STORED_TIMESTAMP)
        buffer_append_byte(out, 'Z');
    return true;
}
