#include "feed/binlog/catalog.h"

#include "origin/sql/schema.h"

#include <stdlib.h>
#include <utf8proc.h>
#include <xxhash.h>

static utf8proc_int32_t take_lower(struct cursor *name)
{
    utf8proc_int32_t letter;
    utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)name->at, (utf8proc_ssize_t)name->left, &letter);
    cursor_take(name, (uint64_t)MAX(size, 1));
    return utf8proc_tolower(letter);
}

static bool same_in_any_case(const char *name, struct text other)
{
    struct cursor a = cursor_of(text_of(name)), b = cursor_of(other);
    while (a.left > 0 && b.left > 0)
        if (take_lower(&a) != take_lower(&b))
            return false;
    return a.left == b.left;
}

bool catalog_same_name(const struct catalog *catalog, const char *name, struct text other)
{
    return catalog->folds_names ? same_in_any_case(name, other) : text_equal(text_of(name), other);
}

struct table *catalog_find(const struct catalog *catalog, struct text database, struct text name)
{
    struct table *table = catalog->tables;
    while (table && !(catalog_same_name(catalog, table->name, name) &&
                      catalog_same_name(catalog, table->database, database)))
        table = table->next;
    return table;
}

/* A new table goes last, where a walk along the list still comes to it. */
static struct table *add_table(struct catalog *catalog, struct text database, struct text name)
{
    struct table *table = catalog_find(catalog, database, name), **end = &catalog->tables;
    if (table)
        return table;
    table = arena_allocate(&catalog->arena, 1, sizeof *table);
    if (!table || !(table->database = arena_copy(&catalog->arena, database)) ||
        !(table->name = arena_copy(&catalog->arena, name)))
        return NULL;
    while (*end)
        end = &(*end)->next;
    return *end = table;
}

static struct table *add_named_table(struct catalog *catalog, const char *name,
                                     const char *database)
{
    struct buffer schema = {0}, own = {0};
    sql_table_split(name, &schema, &own);
    struct text named = schema.size > 0 ? buffer_text(&schema) : text_of(database);
    struct table *table =
        schema.failed || own.failed ? NULL : add_table(catalog, named, buffer_text(&own));
    buffer_free(&schema);
    buffer_free(&own);
    return table;
}

static bool add_watcher(struct catalog *catalog, const struct watched_table *watched,
                        const char *database)
{
    struct arena *arena = &catalog->arena;
    struct table *table = add_named_table(catalog, watched->name, database);
    struct watcher *watcher = arena_allocate(arena, 1, sizeof *watcher);
    struct column **columns = arena_allocate(arena, watched->column_count + 1, sizeof(void *));
    struct cell *cells = arena_allocate(arena, 2 * watched->column_count + 1, sizeof *cells);
    if (!table || !watcher || !columns || !cells)
        return false;
    *watcher = (struct watcher){table->watchers,
                                catalog->watched_count,
                                watched,
                                columns,
                                {cells, cells + watched->column_count}};
    table->watchers = watcher;
    catalog->watched[catalog->watched_count++] = table;
    return true;
}

struct catalog *catalog_create(const struct watched_table *tables, size_t count,
                               const char *database, bool folds_names)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);
    if (!catalog)
        return NULL;
    catalog->folds_names = folds_names;
    catalog->watched = arena_allocate(&catalog->arena, count + 1, sizeof(void *));
    bool ok = catalog->watched;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_watcher(catalog, &tables[i], database);
    if (ok)
        return catalog;
    catalog_destroy(catalog);
    return NULL;
}

void catalog_destroy(struct catalog *catalog)
{
    if (!catalog)
        return;
    for (struct table *table = catalog->tables; table; table = table->next) {
        for (size_t i = 0; i < table->column_count; i++) {
            buffer_free(&table->columns[i].spelled[BEFORE]);
            buffer_free(&table->columns[i].spelled[AFTER]);
        }
    }
    arena_free(&catalog->arena);
    free(catalog);
}

/* A name in backticks, which doubles those inside it. */
static const char *take_name(struct cursor *line, struct arena *arena)
{
    char name[1024];
    size_t size = 0;
    cursor_accept(line, TEXT("`"));
    while (line->left > 0 && size < sizeof name) {
        if (cursor_accept(line, TEXT("`")) && (line->left == 0 || *line->at != '`'))
            break;
        name[size++] = (char)cursor_byte(line);
    }
    return arena_copy(arena, (struct text){name, size});
}

static bool take_names(struct cursor *line, struct strings *names, struct arena *arena)
{
    enum {
        MAX_KEY_PARTS = 32
    };
    names->items = arena_allocate(arena, MAX_KEY_PARTS, sizeof(char *));
    cursor_accept(line, TEXT(" ("));
    do {
        if (!names->items || !(names->items[names->count++] = take_name(line, arena)))
            return false;
    } while (names->count < MAX_KEY_PARTS && cursor_accept(line, TEXT(", ")));
    cursor_accept(line, TEXT(")"));
    return true;
}

static void take_actions(struct cursor *line, struct link *link)
{
    char actions[64] = "";
    const char *end = memchr(line->at, '\n', line->left);
    memcpy(actions, line->at, MIN(end ? (size_t)(end - line->at) : line->left, sizeof actions - 1));
    link->deletes = strstr(actions, "DELETE CASCADE");
    if (link->deletes || strstr(actions, "DELETE SET"))
        link->fired_by |= CHANGE_DELETE;
    if (strstr(actions, "UPDATE CASCADE") || strstr(actions, "UPDATE SET"))
        link->fired_by |= CHANGE_UPDATE;
}

/* `name` FOREIGN KEY (`a`, `b`) REFERENCES `database`.`parent` (`c`, `d`) ON DELETE CASCADE */
static bool add_link(struct catalog *catalog, struct table *child, struct cursor line)
{
    struct arena *arena = &catalog->arena;
    struct link *link = arena_allocate(arena, 1, sizeof *link);
    if (!link || !take_name(&line, arena))
        return false;
    if (!cursor_accept(&line, TEXT(" FOREIGN KEY")))
        return true;
    if (!take_names(&line, &link->child_columns, arena))
        return false;
    cursor_accept(&line, TEXT(" REFERENCES "));
    const char *database = child->database, *name = take_name(&line, arena);
    if (cursor_accept(&line, TEXT("."))) {
        database = name;
        name = take_name(&line, arena);
    }
    if (!database || !name || !take_names(&line, &link->parent_names, arena))
        return false;
    take_actions(&line, link);
    if (!link->fired_by)
        return true;
    struct table *parent = add_table(catalog, text_of(database), text_of(name));
    link->parent_columns = arena_allocate(arena, link->parent_names.count, sizeof(void *));
    if (!parent || !link->parent_columns)
        return false;
    link->child = child;
    link->next = parent->links;
    parent->links = link;
    child->layout = XXH3_64bits_withSeed(name, strlen(name), child->layout + link->fired_by);
    return true;
}

bool catalog_describe(struct catalog *catalog, struct table *table, const char *creation,
                      const struct column_definition *columns, size_t count)
{
    table->is_versioned = strstr(creation, " WITH SYSTEM VERSIONING");
    table->has_hidden_columns = table->is_versioned || strstr(creation, " USING HASH") ||
                                strstr(creation, "((") || strstr(creation, ",(");
    size_t room = count + (table->has_hidden_columns ? CATALOG_MAX_HIDDEN : 0);
    table->columns = arena_allocate(&catalog->arena, room, sizeof *table->columns);
    if (!table->columns)
        return false;
    table->column_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!column_define(&table->columns[i], &columns[i], &catalog->arena))
            return false;
        const char *facts[] = {columns[i].name, columns[i].type, table->columns[i].charset};
        for (size_t j = 0; j < COUNT_OF(facts) && facts[j]; j++)
            table->layout = XXH3_64bits_withSeed(facts[j], strlen(facts[j]), table->layout);
    }
    /* information_schema would be easier, but MariaDB hides the actions from a user who only reads.
     */
    static const char constraint[] = "\n  CONSTRAINT ";
    for (const char *at = creation; (at = strstr(at, constraint));) {
        at += strlen(constraint);
        if (!add_link(catalog, table, cursor_of(text_of(at))))
            return false;
    }
    return true;
}

static struct column *find_column(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (same_in_any_case(table->columns[i].name, text_of(name)))
            return &table->columns[i];
    return NULL;
}

/* The column's place in the foreign key, or SIZE_MAX. */
static size_t find_part(const struct link *link, const char *child_column)
{
    for (size_t i = 0; i < link->child_columns.count; i++)
        if (same_in_any_case(link->child_columns.items[i], text_of(child_column)))
            return i;
    return SIZE_MAX;
}

bool link_sets(const struct link *link, const char *child_column)
{
    return find_part(link, child_column) != SIZE_MAX;
}

struct column *link_source(const struct link *link, const char *child_column)
{
    size_t part = find_part(link, child_column);
    return part < link->parent_names.count ? link->parent_columns[part] : NULL;
}

bool link_gives_keys(const struct link *link, const struct watcher *watcher)
{
    const struct watched_table *watched = watcher->watched;
    for (size_t i = 0; i < watched->column_count; i++)
        if (watched->columns[i].is_key && !link_source(link, watched->columns[i].name))
            return false;
    return true;
}

void catalog_finish(struct catalog *catalog)
{
    for (struct table *table = catalog->tables; table; table = table->next) {
        catalog->layout =
            XXH3_64bits_withSeed(&table->layout, sizeof table->layout, catalog->layout) | 1;
        for (struct watcher *watcher = table->watchers; watcher; watcher = watcher->next) {
            for (size_t i = 0; i < watcher->watched->column_count; i++) {
                const struct watched_column *watched = &watcher->watched->columns[i];
                if ((watcher->columns[i] = find_column(table, watched->name)))
                    watcher->columns[i]->is_key |= watched->is_key;
            }
        }
        for (struct link *link = table->links; link; link = link->next)
            for (size_t i = 0; i < link->parent_names.count; i++)
                if ((link->parent_columns[i] = find_column(table, link->parent_names.items[i])))
                    link->parent_columns[i]->is_key = true;
    }
}
