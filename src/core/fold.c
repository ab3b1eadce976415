/*
 * The folded key. Folding too much only makes two keys share an invalidation and an entry in Redis;
 * folding too little leaves a spelling stale. It names entries in Redis, so it is a stored format:
 * a change to what any key folds to needs a new format version. Pure functions, for any thread.
 */
#include "base/hash.h"
#include "core/key.h"
#include "core/letters.h"

#include <ctype.h>
#include <inttypes.h>

/* A decimal number as a database reads one, taken apart. */
struct number {
    bool negative;
    struct text whole, fraction;
    int exponent;
};

static bool take_byte(struct text *rest, char byte)
{
    bool found = rest->size > 0 && rest->data[0] == byte;
    *rest = (struct text){rest->data + found, rest->size - found};
    return found;
}

static bool take_minus(struct text *rest)
{
    return !take_byte(rest, '+') && take_byte(rest, '-');
}

static struct text take_digits(struct text *rest)
{
    struct text digits = {rest->data, 0};
    while (digits.size < rest->size && isdigit((unsigned char)rest->data[digits.size]))
        digits.size++;
    *rest = (struct text){rest->data + digits.size, rest->size - digits.size};
    return digits;
}

/* A longer exponent than two digits is far more likely part of a hexadecimal id. */
static bool number_parse(struct text rest, struct number *number)
{
    *number = (struct number){0};
    while (take_byte(&rest, ' '))
        ;
    number->negative = take_minus(&rest);
    number->whole = take_digits(&rest);
    if (take_byte(&rest, '.'))
        number->fraction = take_digits(&rest);
    if (take_byte(&rest, 'e')) {
        int sign = take_minus(&rest) ? -1 : 1;
        struct text digits = take_digits(&rest);
        if (digits.size == 0 || digits.size > 2)
            return false;
        for (size_t i = 0; i < digits.size; i++)
            number->exponent = number->exponent * 10 + sign * (digits.data[i] - '0');
    }
    return rest.size == 0 && number->whole.size + number->fraction.size > 0;
}

/* Position 0 is the first digit that was written; beyond the written ones are zeros. */
static char number_digit(const struct number *number, ptrdiff_t position)
{
    size_t in_whole = (size_t)position, in_fraction = in_whole - number->whole.size;
    if (position < 0)
        return '0';
    if (in_whole < number->whole.size)
        return number->whole.data[in_whole];
    return in_fraction < number->fraction.size ? number->fraction.data[in_fraction] : '0';
}

static void number_append(struct buffer *out, const struct number *number)
{
    ptrdiff_t first = 0, end = (ptrdiff_t)(number->whole.size + number->fraction.size);
    ptrdiff_t point = (ptrdiff_t)number->whole.size + number->exponent;
    while (first < end && number_digit(number, first) == '0')
        first++;
    while (first < end && number_digit(number, end - 1) == '0')
        end--;
    if (first == end) {
        buffer_append_byte(out, '0');
        return;
    }
    if (number->negative)
        buffer_append_byte(out, '-');
    for (ptrdiff_t i = MIN(first, point - 1); i < MAX(end, point); i++) {
        if (i == point)
            buffer_append_byte(out, '.');
        buffer_append_byte(out, number_digit(number, i));
    }
}

/* True for most ids and names; false only means that the slow way has to tell. */
static bool is_plainly_folded(struct text value)
{
    struct number number;
    if (!number_parse(value, &number))
        return letters_are_plain(value);
    return number.whole.size + number.negative == value.size &&
           (number.whole.data[0] != '0' || value.size == 1);
}

static void fold_value(struct buffer *out, struct text value, size_t most_size)
{
    size_t start = out->size;
    letters_fold(out, value);

    /* The number is written after its own spelling, in room that cannot move, and then over it. */
    enum {
        MOST_GROWTH = 128
    };
    struct number number;
    size_t size = out->size - start;
    if (!buffer_reserve(out, size + MOST_GROWTH))
        return;
    if (number_parse((struct text){out->data + start, size}, &number)) {
        number_append(out, &number);
        out->size -= size;
        memmove(out->data + start, out->data + start + size, out->size - start);
    }

    if (out->size - start > most_size) {
        uint64_t hash = hash_text((struct text){out->data + start, out->size - start}, 0);
        out->size = start;
        buffer_printf(out, "%" PRIu64, hash);
    }
}

struct text key_fold(const struct cache_config *cache, struct text key,
                     const struct key_params *params, struct buffer *scratch)
{
    buffer_clear(scratch);
    if (cache->origin->kind == ORIGIN_LOADER || cache->param_count == 0)
        return key;

    /* Each value has an equal share of the room; one that outgrows it gives way to its hash. */
    size_t literal_size = key.size;
    for (size_t i = 0; i < cache->param_count; i++)
        literal_size -= params->values[i].size;
    size_t most_size = (KEY_MAX_SIZE - literal_size) / cache->param_count;

    bool plain = true;
    for (size_t i = 0; plain && i < cache->param_count; i++)
        plain = params->values[i].size <= most_size && is_plainly_folded(params->values[i]);
    if (plain)
        return key;

    for (size_t i = 0; i < cache->param_count; i++) {
        buffer_append(scratch, cache->literals[i]);
        fold_value(scratch, params->values[i], most_size);
    }
    buffer_append(scratch, cache->literals[cache->param_count]);
    return text_equal(buffer_text(scratch), key) ? key : buffer_text(scratch);
}
