#include "base/unit.h"

#include "base/macro.h"

static const struct {
    enum unit unit;
    double multiplier, divisor;
    const char *names[6];
} suffixes[] = {
    {UNIT_DURATION, 1, 1, {"ms", "msec", "millisecond", "milliseconds"}},
    {UNIT_DURATION, 1000, 1, {"s", "sec", "secs", "second", "seconds"}},
    {UNIT_DURATION, 60e3, 1, {"m", "min", "mins", "minute", "minutes"}},
    {UNIT_DURATION, 3600e3, 1, {"h", "hr", "hrs", "hour", "hours"}},
    {UNIT_DURATION, 86400e3, 1, {"d", "day", "days"}},
    {UNIT_DURATION, 604800e3, 1, {"w", "week", "weeks"}},
    {UNIT_SIZE, 1, 1, {"b", "byte", "bytes"}},
    {UNIT_SIZE, 0x1p10, 1, {"kb", "k", "kib", "ki"}},
    {UNIT_SIZE, 0x1p20, 1, {"mb", "m", "mib", "mi"}},
    {UNIT_SIZE, 0x1p30, 1, {"gb", "g", "gib", "gi"}},
    {UNIT_SIZE, 0x1p40, 1, {"tb", "t", "tib", "ti"}},
    {UNIT_RATE, 1, 1, {"s", "sec", "second"}},
    {UNIT_RATE, 1, 60, {"m", "min", "minute"}},
    {UNIT_RATE, 1, 3600, {"h", "hr", "hour"}},
    {UNIT_SHARE, 1, 100, {"%"}},
};

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Text pasted from a page often has a no-break space before the unit. */
static const char *skip_spaces(const char *at)
{
    while (*at == ' ' || *at == '\t' || strncmp(at, "\u00a0", 2) == 0)
        at += *at == ' ' || *at == '\t' ? 1 : 2;
    return at;
}

/* The number is `digits / scale`, kept apart so that 1.1s is exactly 1100 ms. */
static const char *read_number(const char *at, double *digits, double *scale)
{
    bool any = false;
    *digits = 0;
    *scale = 1;
    for (; is_digit(*at) || (any && *at == '_'); at++, any = true)
        if (*at != '_')
            *digits = *digits * 10 + (*at - '0');
    if (*at == '.')
        for (at++; is_digit(*at); at++, any = true) {
            *digits = *digits * 10 + (*at - '0');
            *scale *= 10;
        }
    return any && *digits < 1e30 && *scale < 1e30 ? at : NULL;
}

static bool apply_suffix(enum unit unit, struct text name, double *digits, double *scale)
{
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        for (const char *const *known = suffixes[i].names; *known; known++)
            if (suffixes[i].unit == unit && text_is(name, *known)) {
                *digits *= suffixes[i].multiplier;
                *scale *= suffixes[i].divisor;
                return true;
            }
    return false;
}

bool unit_parse(enum unit unit, const char *text, double *amount)
{
    const char *at = skip_spaces(text);
    *amount = 0;
    do {
        double digits, scale;
        if (!(at = read_number(at, &digits, &scale)))
            return false;
        at = skip_spaces(at);
        if (unit == UNIT_RATE && *at++ != '/')
            return false;
        at = skip_spaces(at);
        struct text name = {at, strcspn(at, "0123456789. \t")};
        if (!apply_suffix(unit, name, &digits, &scale))
            return false;
        *amount += digits / scale;
        at = skip_spaces(at + name.size);
    } while (*at && unit == UNIT_DURATION);
    return !*at;
}
