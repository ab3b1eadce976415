#include "server/proxy/figures.h"

#include <inttypes.h>

/* What is said of the data is Redis's; what is said of clients and of the topology is Seawall's. */
static const struct treatment {
    const char *title;
    bool hidden;        /* Redis's section is left out */
    bool summed;        /* across shards */
    const char *theirs; /* where both have a field, Redis's wins for these; NULL for all */
} treatments[] = {
    {"# Server", .theirs = " redis_version os "},
    {"# Clients", .summed = true, .theirs = " blocked_clients "},
    {"# Memory", .summed = true},
    {"# Stats", .summed = true, .theirs = " keyspace_hits keyspace_misses evicted_keys "},
    {"# Keyspace", .summed = true},
    {"# Commandstats", .summed = true},
    {"# Errorstats", .summed = true},
    {"# Replication", .hidden = true},
    {"# Cluster", .hidden = true},
    {0},
};

static struct text take_line(struct text *rest)
{
    const char *end = memchr(rest->data, '\n', rest->size);
    size_t size = end ? (size_t)(end + 1 - rest->data) : rest->size;
    struct text line = {rest->data, size};
    *rest = (struct text){rest->data + size, rest->size - size};
    return text_trim_line(line);
}

/* The lines under a title; NULL data if there is no such section. */
static struct text section_of(struct text info, struct text title)
{
    while (info.size > 0) {
        if (!text_equal(take_line(&info), title))
            continue;
        const char *end = memmem(info.data - 2, info.size + 2, "\r\n\r\n", 4);
        return (struct text){info.data, end ? (size_t)(end + 2 - info.data) : info.size};
    }
    return (struct text){0};
}

static struct text name_of(struct text line)
{
    const char *colon = memchr(line.data, ':', line.size);
    return (struct text){line.data, colon ? (size_t)(colon - line.data) : line.size};
}

static struct text line_named(struct text section, struct text name)
{
    while (section.size > 0) {
        struct text line = take_line(&section);
        if (text_equal(name_of(line), name))
            return line;
    }
    return TEXT("");
}

/* Takes a line up to and including its next value, which follows a colon or an equals sign. */
static struct text take_value(struct text *line, struct text *label)
{
    size_t end = 0, start = 0;
    for (; end < line->size && (end == 0 || line->data[end] != ','); end++)
        if (line->data[end] == ':' || line->data[end] == '=')
            start = end + 1;
    *label = (struct text){line->data, start};
    struct text value = {line->data + start, end - start};
    *line = (struct text){line->data + end, line->size - end};
    return value;
}

/* Adds the integers of `other` to those of `sum`, a line of the same shape. */
static void add_line(struct buffer *sum, struct text other)
{
    struct buffer before = *sum;
    *sum = (struct buffer){.failed = before.failed};
    for (struct text line = buffer_text(&before), label, other_label; line.size > 0;) {
        struct text value = take_value(&line, &label);
        int64_t a, b;
        buffer_append(sum, label);
        if (text_to_integer(take_value(&other, &other_label), &b) && text_to_integer(value, &a) &&
            !text_is(label, ",avg_ttl=") && !__builtin_add_overflow(a, b, &a))
            buffer_printf(sum, "%" PRId64, a);
        else
            buffer_append(sum, value);
    }
    buffer_free(&before);
}

static bool is_listed(const char *names, struct text name)
{
    const char *at = names;
    while ((at = memmem(at, strlen(at), name.data, name.size)) &&
           (at[-1] != ' ' || at[name.size] != ' '))
        at++;
    return at;
}

static void write_line(struct buffer *out, struct text line)
{
    buffer_append(out, line);
    buffer_append(out, TEXT("\r\n"));
}

struct merger {
    struct text own;
    const struct text *theirs;
    size_t count;
    struct buffer *out;
};

/* Writes the lines of one shard's section that have not been written since `start`. */
static void write_theirs(const struct merger *merger, const struct treatment *treatment,
                         struct text title, size_t shard, size_t start)
{
    struct buffer *out = merger->out, sum = {0};
    for (struct text rest = section_of(merger->theirs[shard], title); rest.size > 0;) {
        struct text line = take_line(&rest), name = name_of(line);
        struct text written = {buffer_text(out).data + start, out->size - start};
        bool is_place =
            text_is(name, "server_mode") || text_is_between(name, TEXT("listener"), TEXT(""));
        if (is_place || (!text_is(name, "module") && line_named(written, name).size > 0))
            continue;
        buffer_clear(&sum);
        buffer_append(&sum, line);
        for (size_t i = shard + 1; treatment->summed && i < merger->count; i++)
            add_line(&sum, line_named(section_of(merger->theirs[i], title), name));
        write_line(out, buffer_text(&sum));
        out->failed |= sum.failed;
    }
    buffer_free(&sum);
}

static void write_section(const struct merger *merger, struct text title)
{
    const struct treatment *treatment = treatments;
    while (treatment->title && !text_is(title, treatment->title))
        treatment++;
    struct buffer *out = merger->out;
    if (out->size > 0)
        write_line(out, TEXT(""));
    write_line(out, title);
    size_t start = out->size, shards = treatment->hidden ? 0 : merger->count;
    struct text first = shards > 0 ? section_of(merger->theirs[0], title) : (struct text){0};
    bool replaced = first.data && text_is(title, "# Keyspace");
    for (struct text rest = section_of(merger->own, title); !replaced && rest.size > 0;) {
        struct text line = take_line(&rest), name = name_of(line);
        if (line_named(first, name).size == 0 ||
            (treatment->theirs && !is_listed(treatment->theirs, name)))
            write_line(out, line);
    }
    for (size_t i = 0; i < (treatment->summed ? shards : MIN(shards, 1)); i++)
        write_theirs(merger, treatment, title, i, start);
}

void figures_merge(struct text own, const struct text *theirs, size_t count, struct buffer *out)
{
    struct merger merger = {own, theirs, count, out};
    for (struct text rest = own; rest.size > 0;) {
        struct text line = take_line(&rest);
        if (line.size > 0 && line.data[0] == '#')
            write_section(&merger, line);
    }
    for (struct text rest = count > 0 ? theirs[0] : TEXT(""); rest.size > 0;) {
        struct text line = take_line(&rest);
        if (line.size > 0 && line.data[0] == '#' && !section_of(own, line).data)
            write_section(&merger, line);
    }
}
