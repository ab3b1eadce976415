#include "feed/binlog/gtid.h"

#include "origin/sql/value.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_TAG_SIZE = 32
};

static struct gtid_range *ranges_of(const struct gtid_set *set)
{
    return (struct gtid_range *)(void *)set->ranges.data;
}

static size_t count_of(const struct gtid_set *set)
{
    return set->ranges.size / sizeof(struct gtid_range);
}

static int compare_sources(const struct gtid_range *a, const struct gtid_range *b)
{
    return memcmp(&a->source, &b->source, sizeof a->source);
}

void gtid_add(struct gtid_set *set, const struct gtid_range *range)
{
    if (!buffer_reserve(&set->ranges, sizeof *range))
        return;
    struct gtid_range *ranges = ranges_of(set), merged = *range;
    size_t count = count_of(set), from = 0;
    for (int order; from < count && (order = compare_sources(&ranges[from], range)) <= 0; from++)
        if (order == 0 && ranges[from].last + 1 >= range->first)
            break;
    size_t to = from;
    for (; to < count && compare_sources(&ranges[to], range) == 0 &&
           ranges[to].first <= range->last + 1;
         to++) {
        merged.first = MIN(merged.first, ranges[to].first);
        if (!set->is_mariadb)
            merged.last = MAX(merged.last, ranges[to].last);
    }
    memmove(ranges + from + 1, ranges + to, (count - to) * sizeof *range);
    ranges[from] = merged;
    set->ranges.size = (from + 1 + count - to) * sizeof *range;
}

/* MySQL's numbers are signed, and a range's end is sent as one past its last. */
static bool is_range(const struct gtid_range *range)
{
    return range->first <= range->last && range->last < INT64_MAX;
}

/* The length of the tag that begins here. The server has put it in lower case. */
static size_t tag_size(const char *at)
{
    return isdigit((uint8_t)*at) ? 0 : strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_");
}

static bool take_number(const char **at, char before, uint64_t *number)
{
    const char *digits = *at + (before != '\0');
    if ((before && **at != before) || !isdigit((uint8_t)*digits))
        return false;
    char *end;
    *number = strtoull(digits, &end, 10);
    *at = end;
    return true;
}

/* DOMAIN-SERVER-NUMBER */
static bool parse_domain(struct gtid_set *set, const char **at)
{
    uint64_t domain, server, last;
    if (!take_number(at, 0, &domain) || !take_number(at, '-', &server) ||
        !take_number(at, '-', &last))
        return false;
    gtid_add(set, &(struct gtid_range){
                      .source.domain = (uint32_t)domain, .server = (uint32_t)server, .last = last});
    return true;
}

/* UUID:1-5:7:TAG:1-2, or UUID:8#THREAD */
static bool parse_source(struct gtid_set *set, const char **at)
{
    struct gtid_range range = {0};
    if (!(*at = sql_value_pack_uuid(*at, range.source.uuid)))
        return false;
    while (**at == ':') {
        uint64_t thread;
        if (take_number(at, ':', &range.first)) {
            if (!take_number(at, '-', &range.last))
                range.last = range.first;
            take_number(at, '#', &thread);
            if (!is_range(&range))
                return false;
            gtid_add(set, &range);
            continue;
        }
        size_t size = tag_size(++*at);
        if (size == 0 || size > MAX_TAG_SIZE)
            return false;
        memset(range.source.tag, 0, sizeof range.source.tag);
        memcpy(range.source.tag, *at, size);
        *at += size;
    }
    return true;
}

bool gtid_parse(struct gtid_set *set, const char *text)
{
    while (*(text += strspn(text, ", \n")))
        if (!(set->is_mariadb ? parse_domain(set, &text) : parse_source(set, &text)))
            return false;
    return !set->ranges.failed;
}

static void print_source(const struct gtid_source *source, struct buffer *out)
{
    sql_value_write_uuid(out, source->uuid);
    if (source->tag[0])
        buffer_printf(out, ":%s", source->tag);
}

void gtid_print(const struct gtid_set *set, struct buffer *out)
{
    for (size_t i = 0; i < count_of(set); i++) {
        const struct gtid_range *range = &ranges_of(set)[i];
        bool is_new = i == 0 || compare_sources(range - 1, range) != 0;
        if (i > 0 && is_new)
            buffer_append_byte(out, ',');
        if (set->is_mariadb) {
            buffer_printf(out, "%" PRIu32 "-%" PRIu32 "-%" PRIu64, range->source.domain,
                          range->server, range->last);
            continue;
        }
        if (is_new)
            print_source(&range->source, out);
        buffer_printf(out, ":%" PRIu64 "-%" PRIu64, range->first, range->last);
    }
}

void gtid_encode(const struct gtid_set *set, struct buffer *out)
{
    const struct gtid_range *ranges = ranges_of(set);
    size_t count = count_of(set);
    uint64_t sources = 0;
    bool has_tags = false;
    for (size_t i = 0; i < count; i++) {
        sources += i == 0 || compare_sources(&ranges[i - 1], &ranges[i]) != 0;
        has_tags |= ranges[i].source.tag[0] != '\0';
    }
    /* The format with tags, which older servers do not know, has a 1 at both ends of the count. */
    append_little(out, has_tags ? UINT64_C(1) << 56 | sources << 8 | 1 : sources, 8);
    for (size_t i = 0, end = 0; i < count;) {
        const struct gtid_source *source = &ranges[i].source;
        while (end < count && compare_sources(&ranges[i], &ranges[end]) == 0)
            end++;
        buffer_append(out, (struct text){(const char *)source->uuid, sizeof source->uuid});
        if (has_tags) {
            append_little(out, strlen(source->tag) * 2, 1);
            buffer_append(out, text_of(source->tag));
        }
        append_little(out, end - i, 8);
        for (; i < end; i++) {
            append_little(out, ranges[i].first, 8);
            append_little(out, ranges[i].last + 1, 8);
        }
    }
}

bool gtid_contains(const struct gtid_set *set, const struct gtid_set *part)
{
    const struct gtid_range *ranges = ranges_of(set);
    for (size_t i = 0, at = 0; i < count_of(part); i++) {
        const struct gtid_range *wanted = &ranges_of(part)[i];
        while (at < count_of(set) &&
               (compare_sources(&ranges[at], wanted) != 0 || ranges[at].last < wanted->last))
            at++;
        if (at == count_of(set) || ranges[at].first > wanted->first)
            return false;
    }
    return true;
}

/* The ones at the low end of the first byte count the bytes that follow it. */
static uint64_t take_varying(struct cursor *body)
{
    unsigned first = cursor_byte(body), more = (unsigned)__builtin_ctz(~first);
    uint64_t rest = cursor_little(body, more);
    return more == 8 ? rest : rest << (7 - more) | first >> (more + 1);
}

static void expect_field(struct cursor *body, uint64_t field)
{
    body->failed |= take_varying(body) != field;
}

static void read_tagged(struct cursor *body, struct gtid_range *gtid)
{
    for (int i = 0; i < 3; i++) /* the format's version, the size and the last vital field */
        take_varying(body);
    expect_field(body, 0);
    take_varying(body);
    expect_field(body, 1);
    for (size_t i = 0; i < sizeof gtid->source.uuid; i++)
        gtid->source.uuid[i] = (uint8_t)take_varying(body);
    expect_field(body, 2);
    gtid->first = take_varying(body) >> 1; /* the low bit is the sign */
    expect_field(body, 3);
    struct text tag = cursor_take(body, take_varying(body));
    body->failed |= tag.size > MAX_TAG_SIZE;
    if (!body->failed)
        memcpy(gtid->source.tag, tag.data, tag.size);
    body->failed |= tag_size(gtid->source.tag) != tag.size;
}

void gtid_read(struct cursor *body, bool is_tagged, struct gtid_range *gtid)
{
    *gtid = (struct gtid_range){0};
    if (is_tagged) {
        read_tagged(body, gtid);
    } else {
        cursor_take(body, 1);
        struct text uuid = cursor_take(body, sizeof gtid->source.uuid);
        memcpy(gtid->source.uuid, uuid.data, uuid.size);
        gtid->first = cursor_little(body, 8);
    }
    gtid->last = gtid->first;
    body->failed |= !is_range(gtid);
}
