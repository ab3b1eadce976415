/* Splits a key by its cache's pattern, and validates the parts. Pure functions, for any thread. */
#include "core/key.h"

#include <ctype.h>
#include <inttypes.h>
#include <pcre2.h>
#include <utf8proc.h>

enum {
    UUID_SIZE = 36,
    /* Bounds the backtracking that a client's key can cause in an operator's pattern. */
    MAX_MATCH_STEPS = 100000,
};

bool key_may_begin_with(const struct cache_config *cache, struct text prefix)
{
    struct text own = cache->literals[0];
    return memcmp(own.data, prefix.data, MIN(own.size, prefix.size)) == 0;
}

bool key_split(const struct cache_config *cache, struct text key, struct key_params *params)
{
    struct text prefix = cache->literals[0], suffix = cache->literals[cache->param_count];
    if (cache->param_count == 0)
        return text_equal(key, prefix);
    if (key.size < prefix.size + suffix.size)
        return false;
    const char *at = key.data + prefix.size, *end = key.data + key.size - suffix.size;
    if (!text_equal(prefix, (struct text){key.data, prefix.size}) ||
        !text_equal(suffix, (struct text){end, suffix.size}))
        return false;

    for (size_t i = 1; i < cache->param_count; i++) {
        struct text literal = cache->literals[i];
        const char *found = memmem(at, (size_t)(end - at), literal.data, literal.size);
        if (!found)
            return false;
        params->values[i - 1] = (struct text){at, (size_t)(found - at)};
        at = found + literal.size;
    }
    params->values[cache->param_count - 1] = (struct text){at, (size_t)(end - at)};
    return true;
}

/* Above INT64_MAX, which only an unsigned column holds. */
static bool is_large_unsigned(struct text value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < value.size; i++)
        if (!isdigit((unsigned char)value.data[i]) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, value.data[i] - '0', &sum))
            return false;
    return sum > INT64_MAX && value.data[0] != '0';
}

static bool check_integer(const struct param_config *param, struct text value, struct error *error)
{
    int64_t integer = INT64_MAX;
    if (!text_to_integer(value, &integer) && !is_large_unsigned(value))
        return FAIL(error, "must be a 64-bit integer with no plus sign, leading zero or space");
    if (integer < param->min)
        return FAIL(error, "must be at least %" PRId64, param->min);
    return integer <= param->max || FAIL(error, "must be at most %" PRId64, param->max);
}

static bool is_uuid(struct text value)
{
    bool valid = value.size == UUID_SIZE;
    for (size_t i = 0; valid && i < UUID_SIZE; i++)
        valid = i == 8 || i == 13 || i == 18 || i == 23 ? value.data[i] == '-'
                                                        : isxdigit((unsigned char)value.data[i]);
    return valid;
}

/* Counts a byte that is NUL or not UTF-8 as a character, and returns whether there was none. */
static bool count_characters(struct text value, int64_t *count)
{
    bool valid = true;
    *count = 0;
    for (size_t i = 0; i < value.size; ++*count) {
        utf8proc_int32_t character = (unsigned char)value.data[i];
        utf8proc_ssize_t size = 1;
        if (character >= 0x80)
            size = utf8proc_iterate((const utf8proc_uint8_t *)value.data + i,
                                    (utf8proc_ssize_t)(value.size - i), &character);
        valid = valid && character > 0;
        i += (size_t)MAX(size, 1);
    }
    return valid;
}

static bool check_pattern(const pcre2_code *code, struct text value, struct error *error)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    int result = PCRE2_ERROR_NOMEMORY;
    if (match && limits) {
        pcre2_set_match_limit(limits, MAX_MATCH_STEPS);
        result = pcre2_match(code, (PCRE2_SPTR)value.data, value.size, 0, 0, match, limits);
    }
    pcre2_match_context_free(limits);
    pcre2_match_data_free(match);
    if (result == PCRE2_ERROR_NOMEMORY || result == PCRE2_ERROR_MATCHLIMIT)
        return FAIL(error, "could not be matched against its pattern within the limits");
    return result >= 0 || FAIL(error, "must match its pattern");
}

/* The error says what the value must be. */
static bool check_value(const struct param_config *param, enum param_type type, bool any_bytes,
                        struct text value, struct error *error)
{
    int64_t length;
    bool is_text = count_characters(value, &length);
    if (value.size == 0)
        return FAIL(error, "must not be empty");
    if (type == PARAM_INT && !check_integer(param, value, error))
        return false;
    if (type == PARAM_UUID && !is_uuid(value))
        return FAIL(error, "must be a UUID, as 8-4-4-4-12 hexadecimal digits");
    if (!is_text && !any_bytes)
        return FAIL(error, "must be UTF-8 text without NUL");
    if (param->max_length && length > param->max_length)
        return FAIL(error, "must have at most %" PRId64 " characters", param->max_length);
    return !param->pattern || check_pattern(param->pattern, value, error);
}

bool key_validate(const struct cache_config *cache, const enum param_type *types,
                  const struct key_params *params, struct error *error)
{
    size_t size = cache->literals[cache->param_count].size;
    for (size_t i = 0; i < cache->param_count; i++)
        size += cache->literals[i].size + params->values[i].size;
    if (size > KEY_MAX_SIZE)
        return FAIL(error, "a key of %s can have at most %d bytes", cache->key, KEY_MAX_SIZE);

    for (size_t i = 0; i < cache->param_count; i++) {
        const struct param_config *param = &cache->params[i];
        struct text value = params->values[i];
        if (check_value(param, types[i], cache->origin->kind == ORIGIN_LOADER, value, error))
            continue;
        error_set(error, "{%s} in %s %s", param->name, cache->key, error->message);
        int64_t length;
        if (!cache->sensitive && value.size > 0 && count_characters(value, &length))
            error_set(error, "%s: got '%s'", error->message, TEXT_SHOW(value));
        return false;
    }
    return true;
}
