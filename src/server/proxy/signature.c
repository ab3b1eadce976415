#include "server/proxy/signature.h"

#include "base/hash.h"
#include "resp/reply.h"
#include "resp/request.h"

enum {
    MAX_NAME_SIZE = 128
};

/* One of Redis's key specifications. */
struct key_spec {
    struct text
        keyword; /* the keys follow it; `begin` is where to look for it, from the end if negative */
    int64_t begin;
    bool counted;
    int64_t count_at, first; /* of counted keys, relative to the beginning */
    int64_t last, step, limit;
};

/* ---- The table ---- */

static struct signature *find(const struct signatures *signatures, struct text name)
{
    for (struct map_link *link = map_find(&signatures->map, hash_text(name, 0)); link;
         link = map_next(link)) {
        struct signature *signature = CONTAINER_OF(link, struct signature, link);
        if (text_equal(signature->name, name))
            return signature;
    }
    return NULL;
}

static inline char lower(char byte)
{
    return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}

/* Adds a word to the first `size` bytes of `name`. Empty if it does not fit. */
static struct text spell(char name[MAX_NAME_SIZE], size_t size, struct text word)
{
    if (size + word.size >= MAX_NAME_SIZE)
        return TEXT("");
    for (size_t i = 0; i < word.size; i++)
        name[size + i] = lower(word.data[i]);
    return (struct text){name, size + word.size};
}

static struct signature *add(struct signatures *signatures, struct text word)
{
    struct text name = spell((char[MAX_NAME_SIZE]){0}, 0, word);
    struct signature *signature = find(signatures, name);
    if (signature)
        return signature;
    signature = arena_allocate(&signatures->arena, 1, sizeof *signature);
    if (!signature || !(name.data = arena_copy(&signatures->arena, name)))
        return NULL;
    *signature = (struct signature){.name = name, .rule = &rule_ordinary};
    map_add(&signatures->map, &signature->link, hash_text(name, 0));
    return signature;
}

static inline bool is_named(const struct signature *signature, struct text word)
{
    if (signature->name.size != word.size)
        return false;
    for (size_t i = 0; i < word.size; i++)
        if (signature->name.data[i] != lower(word.data[i]))
            return false;
    return true;
}

const struct signature *signature_find(struct signatures *signatures, const struct text *words,
                                       size_t count)
{
    static const struct signature unknown = {.rule = &rule_ordinary};
    if (signatures->latest && is_named(signatures->latest, words[0]))
        return signatures->latest;
    char bytes[MAX_NAME_SIZE];
    struct text name = spell(bytes, 0, words[0]);
    const struct signature *signature = find(signatures, name);
    if (!signature || memchr(name.data, '|', name.size))
        return &unknown;
    if (!(signature->flags & SIGNATURE_PARENT))
        return signatures->latest = signature;
    if (count == 1)
        return signature;
    bytes[name.size] = '|';
    const struct signature *child = find(signatures, spell(bytes, name.size + 1, words[1]));
    return child ? child : signature->rule != &rule_ordinary ? signature : &unknown;
}

/* ---- Learning ---- */

static bool has_word(struct text list, const char *word)
{
    for (struct reply reply; (reply = reply_next(&list)).type;)
        if (text_is(reply.text, word))
            return true;
    return false;
}

/* The value of `name` in a map that is written as an array. */
static struct text field(struct text map, const char *name)
{
    reply_next(&map);
    for (struct text key; (key = reply_take(&map)).size > 0;) {
        struct text value = reply_take(&map);
        if (text_is(reply_next(&key).text, name))
            return value;
    }
    return TEXT("");
}

static struct reply scalar(struct text map, const char *name)
{
    struct text value = field(map, name);
    return reply_next(&value);
}

/* A place or a distance among a request's words. Bounded, so that no sum of them overflows. */
static int64_t distance(struct text map, const char *name, int64_t least)
{
    int64_t number = scalar(map, name).number;
    return CLAMP(number, least, RESP_MAX_WORDS);
}

static bool learn_spec(struct signatures *signatures, struct signature *signature, struct text map)
{
    struct text search = field(map, "begin_search"), keys = field(map, "find_keys");
    struct text from = field(search, "spec"), range = field(keys, "spec");
    if (has_word(field(map, "flags"), "not_key"))
        signature->flags |= SIGNATURE_CHANNELS;
    if (has_word(field(map, "flags"), "incomplete") ||
        text_is(scalar(search, "type").text, "unknown") ||
        text_is(scalar(keys, "type").text, "unknown")) {
        signature->flags |= SIGNATURE_HIDES_KEYS;
        return true;
    }
    struct text keyword = scalar(from, "keyword").text;
    keyword.data = arena_copy(&signatures->arena, keyword);
    signature->specs[signature->spec_count++] = (struct key_spec){
        .keyword = keyword,
        .begin = keyword.size ? distance(from, "startfrom", -RESP_MAX_WORDS)
                              : distance(from, "index", 0),
        .counted = text_is(scalar(keys, "type").text, "keynum"),
        .count_at = distance(range, "keynumidx", 0),
        .first = distance(range, "firstkey", 0),
        .last = distance(range, "lastkey", -RESP_MAX_WORDS),
        .step = distance(range, "keystep", 1),
        .limit = distance(range, "limit", 0),
    };
    return keyword.data;
}

/* Reads a command's entry, and leaves `entry` at its subcommands. */
static bool learn_command(struct signatures *signatures, struct text *entry)
{
    reply_next(entry);
    struct signature *signature = add(signatures, reply_next(entry).text);
    if (!signature)
        return false;
    signature->arity = reply_next(entry).number;
    struct text flags = reply_take(entry);
    for (int i = 0; i < 3; i++) /* key positions, of which the specifications say more */
        reply_take(entry);
    struct text categories = reply_take(entry);
    reply_take(entry);

    bool script = has_word(categories, "@scripting");
    bool slow = script || has_word(categories, "@dangerous") ||
                (has_word(flags, "module") && !has_word(flags, "fast"));
    signature->flags |= SIGNATURE_KNOWN | (script ? SIGNATURE_SCRIPT : 0) |
                        (slow ? SIGNATURE_SLOW : 0) |
                        (has_word(flags, "write") ? SIGNATURE_WRITES : 0) |
                        (has_word(flags, "blocking") ? SIGNATURE_BLOCKS : 0) |
                        (has_word(flags, "no_multi") ? SIGNATURE_NO_MULTI : 0);

    struct reply specs = reply_next(entry);
    size_t spec_count = specs.type == '*' ? (size_t)specs.number : 0;
    if (has_word(flags, "module") && has_word(flags, "movablekeys"))
        signature->flags |= SIGNATURE_HIDES_KEYS;
    signature->spec_count = 0;
    signature->specs = arena_allocate(&signatures->arena, spec_count + 1, sizeof(struct key_spec));
    for (size_t i = 0; signature->specs && i < spec_count; i++)
        if (!learn_spec(signatures, signature, reply_take(entry)))
            return false;
    if (reply_next(entry).number > 0)
        signature->flags |= SIGNATURE_PARENT;
    return signature->specs;
}

static bool learn_commands(struct signatures *signatures, struct text reply)
{
    reply_next(&reply);
    for (struct text entry; (entry = reply_take(&reply)).size > 0;) {
        if (!learn_command(signatures, &entry))
            return false;
        for (struct text child; (child = reply_take(&entry)).size > 0;)
            if (!learn_command(signatures, &child))
                return false;
    }
    return true;
}

/* A parent's rule also holds for the subcommands that have none of their own. */
static bool learn_rules(struct signatures *signatures, struct text commands)
{
    for (const struct rule *rule = rules; rule->name; rule++) {
        struct signature *signature = add(signatures, text_of(rule->name));
        struct signature *parent =
            add(signatures, (struct text){rule->name, strcspn(rule->name, "|")});
        if (!signature || !parent)
            return false;
        signature->rule = rule;
        parent->flags |= parent != signature ? SIGNATURE_PARENT : 0;
    }
    if (!learn_commands(signatures, commands))
        return false;
    for (size_t i = 0; i <= signatures->map.mask; i++) {
        for (struct map_link *link = signatures->map.buckets[i]; link; link = link->next) {
            struct signature *child = CONTAINER_OF(link, struct signature, link);
            const struct signature *parent =
                find(signatures, (struct text){child->name.data, strcspn(child->name.data, "|")});
            if (parent && child->rule == &rule_ordinary)
                child->rule = parent->rule;
        }
    }
    return true;
}

bool signatures_learn(struct signatures *signatures, struct text reply)
{
    struct signatures fresh = {0};
    bool learnt = map_init(&fresh.map) && learn_rules(&fresh, reply);
    signatures_free(learnt ? signatures : &fresh);
    if (learnt)
        *signatures = fresh;
    return learnt;
}

void signatures_free(struct signatures *signatures)
{
    map_free(&signatures->map);
    arena_free(&signatures->arena);
}

/* ---- Keys ---- */

/* Where the specification begins in these words; `count` if it does not. */
static int64_t find_beginning(const struct key_spec *spec, const struct text *words, int64_t count)
{
    if (spec->keyword.size == 0)
        return spec->begin;
    int64_t step = spec->begin < 0 ? -1 : 1;
    for (int64_t i = spec->begin < 0 ? count + spec->begin : spec->begin; i > 0 && i < count;
         i += step)
        if (text_is(words[i], spec->keyword.data))
            return i + 1;
    return count;
}

void signature_find_keys(const struct signature *signature, const struct text *words, size_t count,
                         struct buffer *keys)
{
    int64_t step = (int64_t)signature->rule->step;
    struct key_spec guess = {.begin = 1, .last = step ? -1 : 0, .step = MAX(step, 1)};
    bool known = signature->flags & SIGNATURE_KNOWN;
    const struct key_spec *specs = known ? signature->specs : &guess;
    int64_t end = (int64_t)count;
    for (size_t i = 0; i < (known ? signature->spec_count : 1); i++) {
        const struct key_spec *spec = &specs[i];
        int64_t first = find_beginning(spec, words, end), last, number;
        if (spec->counted) {
            if (first + spec->count_at >= end ||
                !text_to_integer(words[first + spec->count_at], &number) || number < 0 ||
                number > end)
                continue;
            first += spec->first;
            last = first + (number - 1) * spec->step;
        } else if (spec->last >= 0) {
            last = first + spec->last;
        } else {
            last = (spec->limit > 1 ? first + (end - first) / spec->limit : end) + spec->last;
        }
        for (int64_t at = first; at > 0 && at <= last && at < end; at += spec->step)
            buffer_append(keys, (struct text){(const char *)&words[at], sizeof *words});
    }
}
