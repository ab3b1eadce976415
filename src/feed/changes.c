#include "feed/changes.h"

#include "origin/sql/fetch.h"

enum {
    KEPT_BYTES = 4096 /* of an empty rule's buffer */
};

/* ---- Rules ---- */

static size_t find_table(struct changes *changes, const char *name)
{
    size_t index = 0;
    while (index < changes->table_count && strcmp(changes->tables[index].name, name) != 0)
        index++;
    if (index == changes->table_count)
        changes->tables[changes->table_count++].name = name;
    return index;
}

static size_t width_of(const struct rule *rule)
{
    return rule->watch->key.count + rule->watch->columns.count;
}

static bool place_columns(struct changes *changes, size_t index)
{
    size_t most = 1, count = 0;
    for (const struct rule *rule = changes->rules_of[index]; rule; rule = rule->next)
        most += width_of(rule);
    struct watched_column *columns = arena_allocate(&changes->arena, most, sizeof *columns);
    size_t *cells = arena_allocate(&changes->arena, most, sizeof *cells);
    if (!columns || !cells)
        return false;
    for (struct rule *rule = changes->rules_of[index]; rule; rule = rule->next) {
        const struct strings *key = &rule->watch->key;
        rule->cells = cells;
        for (size_t i = 0; i < width_of(rule); i++) {
            const char *name =
                i < key->count ? key->items[i] : rule->watch->columns.items[i - key->count];
            size_t at = 0;
            while (at < count && strcmp(columns[at].name, name) != 0)
                at++;
            count += at == count;
            columns[at] = (struct watched_column){name, columns[at].is_key || i < key->count};
            *cells++ = at;
        }
    }
    changes->tables[index].columns = columns;
    changes->tables[index].column_count = count;
    return true;
}

static void add_rule(struct changes *changes, const struct cache_config *cache,
                     const struct watch_config *watch)
{
    struct rule *rule = &changes->rules[changes->rule_count++];
    size_t table = find_table(changes, watch->table);
    *rule = (struct rule){cache, watch, table, .next = changes->rules_of[table]};
    changes->rules_of[table] = rule;
    list_init(&rule->link);
}

bool changes_init(struct changes *changes, const struct config *config,
                  const struct origin_config *origin)
{
    *changes = (struct changes){0};
    list_init(&changes->open);
    list_init(&changes->committed);
    size_t most = 1;
    for (size_t i = 0; i < config->cache_count; i++)
        most += config->caches[i].watch.count;
    changes->rules = arena_allocate(&changes->arena, most, sizeof *changes->rules);
    changes->tables = arena_allocate(&changes->arena, most, sizeof *changes->tables);
    changes->rules_of = arena_allocate(&changes->arena, most, sizeof(struct rule *));
    bool ok = changes->rules && changes->tables && changes->rules_of;
    for (size_t i = 0; ok && i < config->cache_count; i++) {
        const struct cache_config *cache = &config->caches[i];
        for (size_t j = 0; cache->origin == origin && j < cache->watch.count; j++)
            add_rule(changes, cache, &cache->watch.items[j]);
    }
    for (size_t i = 0; ok && i < changes->table_count; i++)
        ok = place_columns(changes, i);
    return ok;
}

void changes_free(struct changes *changes)
{
    for (size_t i = 0; i < changes->rule_count; i++)
        buffer_free(&changes->rules[i].items);
    buffer_free(&changes->position);
    buffer_free(&changes->key);
    buffer_free(&changes->folded);
    arena_free(&changes->arena);
}

/* ---- Items ---- */

static void add_item(struct buffer *items, struct text item)
{
    buffer_append(items, (struct text){(const char *)&(uint32_t){(uint32_t)item.size}, 4});
    buffer_append(items, item);
}

struct text changes_next_item(struct text *items)
{
    uint32_t size;
    memcpy(&size, items->data, sizeof size);
    struct text item = {items->data + sizeof size, size};
    *items = (struct text){item.data + size, items->size - sizeof size - size};
    return item;
}

/* MySQL's UUID_TO_BIN(uuid, 1) stores the three parts of a UUID's time in reverse. */
static void write_uuid(struct buffer *out, const char *bytes, bool is_swapped)
{
    static const uint8_t swapped[UUID_BYTES] = {4, 5, 6,  7,  2,  3,  0,  1,
                                                8, 9, 10, 11, 12, 13, 14, 15};
    char ordered[UUID_BYTES];
    for (size_t i = 0; i < UUID_BYTES; i++)
        ordered[i] = bytes[is_swapped ? swapped[i] : i];
    sql_value_write_uuid(out, ordered);
}

/* Returns whether the key has a packed UUID. */
static bool add_key(struct changes *changes, const struct cache_config *cache,
                    struct key_params params, bool is_swapped, struct buffer *items)
{
    struct buffer *key = &changes->key;
    size_t starts[CONFIG_MAX_PARAMS];
    bool has_uuid = false;
    buffer_clear(key);
    for (size_t i = 0; i < cache->param_count; i++) {
        buffer_append(key, cache->literals[i]);
        starts[i] = key->size;
        bool is_uuid = sql_fetch_is_packed_uuid(&cache->params[i], params.values[i]);
        if (is_uuid)
            write_uuid(key, params.values[i].data, is_swapped);
        else
            buffer_append(key, params.values[i]);
        params.values[i].size = key->size - starts[i];
        has_uuid |= is_uuid;
    }
    buffer_append(key, cache->literals[cache->param_count]);
    for (size_t i = 0; i < cache->param_count; i++)
        params.values[i].data = buffer_text(key).data + starts[i];
    if (!key->failed)
        add_item(items, key_fold(cache, buffer_text(key), &params, &changes->folded));
    items->failed |= key->failed || changes->folded.failed;
    return has_uuid;
}

void changes_add_key(struct changes *changes, const struct cache_config *cache,
                     const struct key_params *params, struct buffer *items)
{
    /* Only the query knows which order it packs a UUID in. */
    if (add_key(changes, cache, *params, false, items) && cache->query)
        add_key(changes, cache, *params, true, items);
}

static void open_rule(struct changes *changes, struct rule *rule)
{
    list_remove(&rule->link);
    list_append(&changes->open, &rule->link);
}

static void clear(struct changes *changes, struct rule *rule, const char *why)
{
    changes->bytes -= rule->items.size - rule->committed_size;
    rule->items.size = rule->last = rule->committed_size;
    rule->items.failed = false;
    rule->count = rule->committed_count;
    rule->why = why;
    open_rule(changes, rule);
}

static void add(struct changes *changes, struct rule *rule, const struct key_params *params)
{
    struct buffer *items = &rule->items;
    size_t start = items->size;
    if (!rule->watch->lookup)
        changes_add_key(changes, rule->cache, params, items);
    for (size_t i = 0; rule->watch->lookup && i < rule->watch->key.count; i++)
        add_item(items, params->values[i]);

    size_t size = items->size - start;
    if (size > 0 && size == start - rule->last && rule->last >= rule->committed_size &&
        !items->failed && memcmp(items->data + rule->last, items->data + start, size) == 0) {
        items->size = start;
    } else {
        changes->bytes += size;
        rule->last = start;
        rule->count++;
    }
    open_rule(changes, rule);
    size_t most = rule->watch->lookup ? CHANGES_MAX_LOOKUPS : CHANGES_MAX_KEYS;
    if (items->failed || rule->count > most || changes->bytes > CHANGES_MAX_BYTES)
        clear(changes, rule, "too many rows changed at once");
}

/* ---- Rows ---- */

static bool is_unchanged(const struct cell *before, const struct cell *after)
{
    return after->kind == CELL_SAME ||
           (after->kind != CELL_UNKNOWN && after->kind == before->kind &&
            (after->kind == CELL_NULL || text_equal(before->bytes, after->bytes)));
}

static bool are_unchanged(const struct rule *rule, size_t count, const struct cell *before,
                          const struct cell *after)
{
    bool unchanged = before && after;
    for (size_t i = 0; unchanged && i < count; i++)
        unchanged = is_unchanged(&before[rule->cells[i]], &after[rule->cells[i]]);
    return unchanged;
}

/* `before` stands in for cells that are as they were. */
static void map_row(struct changes *changes, struct rule *rule, const struct cell *row,
                    const struct cell *before)
{
    struct key_params params;
    const char *why = NULL;
    for (size_t i = 0; i < rule->watch->key.count; i++) {
        const struct cell *cell = &row[rule->cells[i]];
        if (cell->kind == CELL_SAME && before)
            cell = &before[rule->cells[i]];
        if (cell->kind == CELL_NULL && !rule->watch->lookup)
            return; /* no key names this row */
        if (cell->kind != CELL_TEXT)
            why = cell->kind == CELL_OPAQUE ? "a key column has a type that the feed cannot spell"
                  : cell->kind == CELL_NULL ? "a column that `keys` takes is NULL"
                                            : "the stream lacks a key column; run seawall check";
        params.values[i] = cell->bytes;
    }
    if (why)
        clear(changes, rule, why);
    else
        add(changes, rule, &params);
}

static void take_row(void *context, size_t table, const struct cell *before,
                     const struct cell *after)
{
    struct changes *changes = context;
    for (struct rule *rule = changes->rules_of[table]; rule; rule = rule->next) {
        const struct watch_config *watch = rule->watch;
        if (rule->why ||
            (watch->columns.count && are_unchanged(rule, width_of(rule), before, after)))
            continue;
        if (watch->clear) {
            clear(changes, rule, "");
            continue;
        }
        if (before)
            map_row(changes, rule, before, NULL);
        if (after && !rule->why && !are_unchanged(rule, watch->key.count, before, after))
            map_row(changes, rule, after, before);
    }
}

static void take_table(void *context, size_t table, const char *why)
{
    struct changes *changes = context;
    for (struct rule *rule = changes->rules_of[table]; rule; rule = rule->next)
        clear(changes, rule, why);
}

/* ---- Transactions ---- */

static void take_commit(void *context, struct text position)
{
    struct changes *changes = context;
    LIST_EACH(rule, &changes->open, struct rule, link) {
        rule->committed_size = rule->items.size;
        rule->committed_count = rule->count;
        rule->committed_why = rule->why ? rule->why : rule->committed_why;
        rule->why = NULL;
        changes->has_committed = true;
    }
    list_splice(&changes->committed, &changes->open);
    buffer_clear(&changes->position); /* without memory it stays empty, which is a gap */
    buffer_append(&changes->position, position);
}

struct reader_sink changes_sink(struct changes *changes)
{
    return (struct reader_sink){take_row, take_table, take_commit, changes};
}

static void forget_committed(struct changes *changes, struct rule *rule)
{
    if (rule->committed_size > 0)
        buffer_consume(&rule->items, rule->committed_size);
    if (rule->items.size == 0 && rule->items.capacity > KEPT_BYTES)
        buffer_free(&rule->items);
    changes->bytes -= rule->committed_size;
    rule->count -= rule->committed_count;
    rule->last = rule->items.size;
    rule->committed_size = rule->committed_count = 0;
    rule->committed_why = NULL;
}

void changes_take(struct changes *changes, void (*visit)(void *context, const struct rule *rule),
                  void *context)
{
    struct list *lists[] = {&changes->committed, &changes->open};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_EACH(rule, lists[i], struct rule, link) {
            if (visit && (rule->committed_count > 0 || rule->committed_why))
                visit(context, rule);
            forget_committed(changes, rule);
            if (lists[i] == &changes->committed)
                list_remove(&rule->link);
        }
    }
    changes->has_committed = false;
}

void changes_reset(struct changes *changes)
{
    take_commit(changes, TEXT(""));
    changes_take(changes, NULL, NULL);
}
