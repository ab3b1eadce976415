/* The types of option that are numbers, with their units and ranges. */
#include "config/option.h"

#include <assert.h>
#include <math.h>

static bool refuse_range(struct loader *loader, const struct option_row *row,
                         const struct node *node)
{
    struct error range;
    error_set(&range, "from %s to %s%s%s", row->min, row->max, row->unlimited ? ", or " : "",
              row->unlimited ? row->unlimited : "");
    return option_refuse(loader, row, node, range.message);
}

static double bound_of(enum unit unit, const char *text)
{
    double bound;
    bool parsed = unit_parse(unit, text, &bound);
    assert(parsed);
    return bound;
}

/* Leaves `amount` as it is for the row's word for no limit. */
static bool read_quantity(struct loader *loader, const struct option_row *row,
                          const struct node *node, enum unit unit, double *amount)
{
    static const char *const expected[] = {
        [UNIT_DURATION] = "a duration with its unit, such as 250ms, 5s, 10m, 1h or 30d",
        [UNIT_SIZE] = "a size with its unit, such as 512KB, 256MB or 2GB",
        [UNIT_RATE] = "a rate with its unit, such as 500/s",
        [UNIT_SHARE] = "a share with its unit, such as 10%",
    };
    const char *word = option_word(loader, row, node);
    if (!word || option_is_unlimited(row, word))
        return word;
    if (!unit_parse(unit, word + (*word == '-'), amount))
        return option_refuse(loader, row, node, expected[unit]);
    if (*word == '-' || *amount < bound_of(unit, row->min) || *amount > bound_of(unit, row->max))
        return refuse_range(loader, row, node);
    return true;
}

static bool read_whole(struct loader *loader, const struct option_row *row, const struct node *node,
                       enum unit unit, int64_t unlimited, int64_t *field)
{
    double amount = -1;
    if (!read_quantity(loader, row, node, unit, &amount))
        return false;
    *field = amount < 0 ? unlimited : (int64_t)ceil(amount);
    return true;
}

static bool read_duration(struct loader *loader, const struct option_row *row,
                          const struct node *node, void *field)
{
    return read_whole(loader, row, node, UNIT_DURATION, TIME_NEVER, field);
}

static bool read_size(struct loader *loader, const struct option_row *row, const struct node *node,
                      void *field)
{
    return read_whole(loader, row, node, UNIT_SIZE, INT64_MAX, field);
}

static bool read_rate(struct loader *loader, const struct option_row *row, const struct node *node,
                      void *field)
{
    return read_quantity(loader, row, node, UNIT_RATE, field);
}

static bool read_share(struct loader *loader, const struct option_row *row, const struct node *node,
                       void *field)
{
    return read_quantity(loader, row, node, UNIT_SHARE, field);
}

/* YAML allows a plus sign, and underscores between digits. */
static bool read_integer(struct loader *loader, const struct option_row *row,
                         const struct node *node, void *field)
{
    char *word = option_word(loader, row, node);
    if (!word || option_is_unlimited(row, word))
        return word;
    struct text digits = {word, 0};
    for (const char *at = word + (*word == '+'); *at; at++)
        if (*at != '_')
            word[digits.size++] = *at;

    int64_t *integer = field, min, max;
    if (!text_to_integer(digits, integer))
        return option_refuse(loader, row, node, "a whole number");
    if (row->min && text_to_integer(text_of(row->min), &min) &&
        text_to_integer(text_of(row->max), &max) && (*integer < min || *integer > max))
        return refuse_range(loader, row, node);
    return true;
}

const struct option_type option_integer = {"number", read_integer};
const struct option_type option_duration = {"duration", read_duration};
const struct option_type option_size = {"size", read_size};
const struct option_type option_rate = {"rate", read_rate};
const struct option_type option_share = {"share", read_share};
