/* Reads a map by its table, and the types of option that are not quantities. */
#include "config/option.h"

#include "base/nearest.h"
#include "config/address.h"
#include "config/environment.h"
#include "config/slip.h"

static bool follows_on_its_line(const struct node *map, const struct node *entry)
{
    NODE_EACH(earlier, map)
    if (earlier->next == entry)
        return earlier->line == entry->line;
    return false;
}

/* At the top, entries that only hold what aliases refer to are no options. */
static bool check_name(struct loader *loader, const struct option_table *table,
                       const struct node *map, const struct node *entry, bool is_top)
{
    char shown[TEXT_SHOWN_SIZE];
    struct nearest nearest = {.typed = node_show_name(entry, shown)};
    for (const struct option_row *row = table->rows; row->name; row++) {
        if (strcmp(row->name, entry->name) == 0)
            return true;
        nearest_offer(&nearest, row->name);
    }
    if (is_top && (entry->is_template || strncmp(entry->name, "x-", 2) == 0))
        return true;
    if (strcmp(shown, nearest.name) == 0)
        return REFUSE(loader, entry->line, "write a colon and a space after '%s'", shown);
    /* What has no value may be no name, but the rest of a password that a comma has split. */
    if (entry->kind == NODE_NULL && follows_on_its_line(map, entry))
        return REFUSE(loader, entry->line, "between { and }, put a value with a comma in quotes");
    return REFUSE(loader, entry->line, "unknown %s option '%s'; the nearest is '%s'", table->noun,
                  shown, nearest.name);
}

static bool read_row(struct loader *loader, const struct option_table *table,
                     const struct option_row *row, const struct node *map, void *field)
{
    const struct node *node = node_find(map, row->name);
    struct node fallback = {NODE_TEXT, map->line, row->name, .text = row->fallback};
    if (!node && row->required)
        return REFUSE(loader, map->line, "%s '%s' needs the option '%s'", table->noun,
                      NODE_SHOW_NAME(map), row->name);
    if (node && node->kind == NODE_NULL && !row->table)
        return REFUSE(
            loader, node->line,
            "%s has no value; the word null, or a value that begins with # or &, must be in quotes",
            row->name);
    if (node && node->kind != NODE_NULL)
        return row->type->read(loader, row, node, field);
    /* A section that is left out has its defaults, unless it has none for its first option. */
    if (!row->fallback && (row->type != &option_section || row->table->rows[0].required))
        return true;
    fallback.kind = row->fallback ? NODE_TEXT : NODE_MAP;
    return row->type->read(loader, row, &fallback, field);
}

bool option_read_table(struct loader *loader, const struct option_table *table,
                       const struct node *map, void *target)
{
    if (map->kind != NODE_MAP && map->kind != NODE_NULL)
        return REFUSE(loader, map->line, "expected %s options here, such as '%s: ...'", table->noun,
                      table->rows[0].name);
    NODE_EACH(entry, map)
    if (!check_name(loader, table, map, entry, target == loader->config))
        return false;
    for (const struct option_row *row = table->rows; row->name; row++)
        if (!read_row(loader, table, row, map, (char *)target + row->offset))
            return false;
    return !table->finish || table->finish(loader, map, target);
}

static char *expand(struct loader *loader, const struct option_row *row, const struct node *node,
                    bool is_url)
{
    if (node->kind == NODE_TEXT)
        return environment_expand(loader, node, is_url);
    loader_report(loader, node->line, "%s takes one value, but YAML reads this as %s", row->name,
                  node->kind == NODE_MAP    ? "a map; put a value that begins with { in quotes"
                  : node->kind == NODE_LIST ? "a list; put a value that begins with [ in quotes"
                                            : "nothing");
    return NULL;
}

static char *trim(char *text)
{
    static const char spaces[] = " \t\r\n";
    if (!text)
        return NULL;
    for (size_t size = strlen(text); size > 0 && strchr(spaces, text[size - 1]); size--)
        text[size - 1] = '\0';
    return text + strspn(text, spaces);
}

char *option_word(struct loader *loader, const struct option_row *row, const struct node *node)
{
    return trim(expand(loader, row, node, false));
}

char *option_url_text(struct loader *loader, const struct option_row *row, const struct node *node)
{
    return trim(expand(loader, row, node, true));
}

const struct node *option_items(const struct node *node, size_t *count)
{
    *count = node->kind == NODE_LIST ? node->count : 1;
    return node->kind == NODE_LIST ? node->first : node;
}

/* Quotes the value as typed, so never a variable's; not one that may be a URL or a line run on. */
bool option_refuse(struct loader *loader, const struct option_row *row, const struct node *node,
                   const char *expected)
{
    if (!node->text || strpbrk(node->text, ":@=") || strcasestr(node->text, "password"))
        return REFUSE(loader, node->line, "%s must be %s", row->name, expected);
    return REFUSE(loader, node->line, "%s must be %s, not '%s'", row->name, expected,
                  TEXT_SHOW(text_of(node->text)));
}

bool option_blame(struct loader *loader, const struct option_row *row, const struct node *node)
{
    return REFUSE(loader, node->line, "%s: %s", row->name, loader->error->message);
}

static bool read_any_text(struct loader *loader, const struct option_row *row,
                          const struct node *node, void *field)
{
    return (row->unlimited || slip_check_text(loader, row->name, node)) &&
           (*(const char **)field = expand(loader, row, node, false));
}

static bool read_text(struct loader *loader, const struct option_row *row, const struct node *node,
                      void *field)
{
    char **text = field;
    if (!read_any_text(loader, row, node, text))
        return false;
    (*text)[text_trim_breaks(text_of(*text)).size] = '\0';
    return **text || REFUSE(loader, node->line, "%s is empty", row->name);
}

static bool read_path(struct loader *loader, const struct option_row *row, const struct node *node,
                      void *field)
{
    const char **path = field;
    return read_text(loader, row, node, path) &&
           loader_has(loader, *path = path_resolve(loader->arena, *path, loader->folder));
}

static bool read_strings(struct loader *loader, const struct option_row *row,
                         const struct node *node, void *field)
{
    struct strings *strings = field;
    const struct node *item = option_items(node, &strings->count);
    strings->items = arena_allocate(loader->arena, strings->count, sizeof *strings->items);
    if (!loader_has(loader, strings->items) || !slip_check_list(loader, row->name, node))
        return false;
    for (size_t i = 0; i < strings->count; i++, item = item->next)
        if (!read_text(loader, row, item, &strings->items[i]))
            return false;
    return true;
}

static bool read_boolean(struct loader *loader, const struct option_row *row,
                         const struct node *node, void *field)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    const char *word = option_word(loader, row, node);
    for (size_t i = 0; word && i < COUNT_OF(words); i++)
        if (text_is(text_of(word), words[i])) {
            *(bool *)field = i % 2;
            return true;
        }
    return word && option_refuse(loader, row, node, "true or false");
}

static bool read_choice(struct loader *loader, const struct option_row *row,
                        const struct node *node, void *field)
{
    const char *word = option_word(loader, row, node);
    struct error expected = {""};
    for (unsigned i = 0; word && row->choices[i]; i++) {
        if (text_is(text_of(word), row->choices[i])) {
            *(unsigned *)field = i;
            return true;
        }
        error_set(&expected, "%s%s%s", expected.message,
                  i == 0                ? ""
                  : row->choices[i + 1] ? ", "
                                        : " or ",
                  row->choices[i]);
    }
    return word && option_refuse(loader, row, node, expected.message);
}

static bool read_addresses(struct loader *loader, const struct option_row *row,
                           const struct node *node, void *field)
{
    enum {
        MAX_ADDRESSES = 64
    };
    struct addresses *addresses = field;
    size_t count;
    const struct node *item = option_items(node, &count);
    if (count == 0 || count > MAX_ADDRESSES)
        return REFUSE(loader, node->line, "%s takes 1 to %d addresses", row->name, MAX_ADDRESSES);
    addresses->items = arena_allocate(loader->arena, count, sizeof *addresses->items);
    if (!loader_has(loader, addresses->items))
        return false;
    for (; addresses->count < count; addresses->count++, item = item->next) {
        struct address *address = &addresses->items[addresses->count];
        char *word = option_word(loader, row, item);
        if (!word)
            return false;
        if (item == node && option_is_unlimited(row, word))
            return true;
        if (!address_parse(loader->arena, word, loader->folder, address, loader->error))
            return option_blame(loader, row, item);
        for (const struct address *earlier = addresses->items; earlier < address; earlier++)
            if (address_equal(earlier, address))
                return REFUSE(loader, item->line, "%s has a duplicate address", row->name);
    }
    return true;
}

static bool read_section(struct loader *loader, const struct option_row *row,
                         const struct node *node, void *field)
{
    if (node->kind != NODE_TEXT)
        return option_read_table(loader, row->table, node, field);
    /* A lone value is that of the first option. */
    struct node first = *node;
    first.next = NULL;
    struct node map = {.kind = NODE_MAP, .line = node->line, .first = &first, .count = 1};
    first.name = row->table->rows[0].name;
    return option_read_table(loader, row->table, &map, field);
}

bool option_is_unlimited(const struct option_row *row, const char *word)
{
    struct text text = text_of(word);
    return row->unlimited && (text_is(text, row->unlimited) || text_is(text, "none") ||
                              (strcmp(row->unlimited, "off") == 0 &&
                               (text_is(text, "false") || text_is(text, "never"))));
}

const struct option_type option_text = {"text", read_text};
const struct option_type option_any_text = {"text", read_any_text};
const struct option_type option_path = {"path", read_path};
const struct option_type option_strings = {"list", read_strings};
const struct option_type option_boolean = {"boolean", read_boolean};
const struct option_type option_choice = {"choice", read_choice};
const struct option_type option_addresses = {"addresses", read_addresses};
const struct option_type option_section = {"map", read_section};
