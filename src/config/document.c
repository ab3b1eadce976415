/*
 * Builds the tree from libyaml's events. An alias shares its anchor's children, and limits on depth
 * and weight bound the work. No message quotes the file, whose lines may hold passwords.
 */
#include "config/document.h"

#include "base/hash.h"
#include "base/map.h"
#include "config/slip.h"

#include <ctype.h>
#include <yaml.h>

enum {
    MAX_DEPTH = 32,
    MAX_WEIGHT = 16 << 20,
    NODE_WEIGHT = 32,
};

/* Finds a map's entry by its name, or with no owner, an anchor's node. */
struct binding {
    struct map_link link;
    const struct node *owner;
    const char *name;
    struct node *node;
};

struct parser {
    struct loader *loader;
    struct text yaml;
    yaml_parser_t events;
    yaml_event_t event;
    struct map bindings;
    size_t weight;
};

static const char quote_it[] = "put a value in quotes if it begins with punctuation, "
                               "or has a colon before a space or at its end";

static bool refuse_syntax(struct parser *parser)
{
    const yaml_parser_t *events = &parser->events;
    if (events->error == YAML_MEMORY_ERROR)
        return loader_has(parser->loader, NULL);

    int line = 1;
    if (events->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(events->problem_offset, parser->yaml.size); i++)
            line += parser->yaml.data[i] == '\n';
        return REFUSE(parser->loader, line, "%s; save the file as UTF-8 text", events->problem);
    }

    /* The scanner gives up far from an unclosed quote or a missing colon; the context has them. */
    bool at_context =
        events->error == YAML_SCANNER_ERROR && events->context && !strstr(events->problem, "tab");
    line += (int)(at_context ? events->context_mark : events->problem_mark).line;
    if (strstr(events->problem, "tab") || (at_context && *events->buffer.pointer == '\t'))
        return REFUSE(parser->loader, line, "YAML allows no tab here; indent with spaces");
    return REFUSE(parser->loader, line, "invalid YAML: %s%s%s; check the indentation, and %s",
                  events->problem, events->context ? " " : "",
                  events->context ? events->context : "", quote_it);
}

static bool advance(struct parser *parser)
{
    yaml_event_delete(&parser->event);
    return yaml_parser_parse(&parser->events, &parser->event) || refuse_syntax(parser);
}

static struct binding *find_binding(struct parser *parser, const struct node *owner,
                                    const char *name)
{
    struct map_link *link = map_find(&parser->bindings, hash_text(text_of(name), (uintptr_t)owner));
    for (; link; link = map_next(link)) {
        struct binding *binding = CONTAINER_OF(link, struct binding, link);
        if (binding->owner == owner && strcmp(binding->name, name) == 0)
            return binding;
    }
    return NULL;
}

static bool set_binding(struct parser *parser, const struct node *owner, const char *name,
                        struct node *node)
{
    struct binding *binding = find_binding(parser, owner, name);
    if (!binding) {
        binding = arena_allocate(&parser->loader->scratch, 1, sizeof *binding);
        if (!loader_has(parser->loader, binding))
            return false;
        *binding = (struct binding){.owner = owner, .name = name};
        map_add(&parser->bindings, &binding->link, hash_text(text_of(name), (uintptr_t)owner));
    }
    binding->node = node;
    return true;
}

static bool copy_string(struct parser *parser, const yaml_char_t *string, const char **copy)
{
    *copy = arena_copy(&parser->loader->scratch, text_of((const char *)string));
    return loader_has(parser->loader, *copy);
}

static bool read_scalar(struct parser *parser, struct node *node)
{
    struct text value = {(const char *)parser->event.data.scalar.value,
                         parser->event.data.scalar.length};
    if (strlen(value.data) != value.size)
        return REFUSE(parser->loader, node->line, "a value cannot hold a NUL character");
    bool is_null = value.size == 0 || text_is(value, "~") || text_is(value, "null");
    node->kind = is_null && parser->event.data.scalar.plain_implicit ? NODE_NULL : NODE_TEXT;
    parser->weight += value.size;
    yaml_scalar_style_t style = parser->event.data.scalar.style;
    node->is_plain = style == YAML_PLAIN_SCALAR_STYLE;
    /* A block's lines are those between its marks. */
    size_t breaks = parser->event.end_mark.line - parser->event.start_mark.line;
    bool is_folded = style == YAML_FOLDED_SCALAR_STYLE
                         ? breaks > 1 + (parser->event.end_mark.column == 0)
                         : breaks > 0 && style != YAML_LITERAL_SCALAR_STYLE;
    return copy_string(parser, parser->event.data.scalar.value, &node->text) &&
           slip_check_scalar(parser->loader, node, is_folded);
}

static bool read_alias(struct parser *parser, struct node *node)
{
    struct binding *anchor = find_binding(parser, NULL, (char *)parser->event.data.alias.anchor);
    int line = node->line;
    if (!anchor)
        return REFUSE(parser->loader, line, "this alias follows no anchor of its name; %s",
                      quote_it);
    anchor->node->is_template = anchor->node->kind >= NODE_LIST;
    *node = *anchor->node;
    node->line = line;
    node->next = NULL;
    node->is_template = false;
    parser->weight += node->weight;
    return true;
}

/* Gives `map` those entries of `from` that it does not have. */
static bool merge_map(struct parser *parser, struct node *map, const struct node *from,
                      struct node ***end)
{
    if (from->kind != NODE_MAP)
        return REFUSE(parser->loader, from->line, "<< takes a map, or a list of maps");
    NODE_EACH(entry, from)
    {
        if (find_binding(parser, map, entry->name))
            continue;
        struct node *copy = arena_allocate(&parser->loader->scratch, 1, sizeof *copy);
        if (!loader_has(parser->loader, copy) || !set_binding(parser, map, entry->name, copy))
            return false;
        *copy = *entry;
        copy->next = NULL;
        **end = copy;
        *end = &copy->next;
        map->count++;
    }
    return true;
}

static bool merge(struct parser *parser, struct node *map, struct node **end)
{
    const struct binding *merged = find_binding(parser, map, "<<");
    if (!merged || merged->node->kind != NODE_LIST)
        return !merged || merge_map(parser, map, merged->node, &end);
    NODE_EACH(from, merged->node)
    if (!merge_map(parser, map, from, &end))
        return false;
    return true;
}

static struct node *read_node(struct parser *parser, int depth);

static struct node *read_entry(struct parser *parser, const struct node *map, int depth)
{
    const struct node *key = read_node(parser, depth);
    if (key && !key->text)
        loader_report(parser->loader, key->line, "expected a name; %s", quote_it);
    struct node *entry = key && key->text && advance(parser) ? read_node(parser, depth) : NULL;
    if (!entry)
        return NULL;
    entry->name = key->text;
    entry->line = key->line;
    const struct binding *earlier = find_binding(parser, map, entry->name);
    if (!earlier)
        return set_binding(parser, map, entry->name, entry) ? entry : NULL;
    loader_report(parser->loader, entry->line, "duplicate '%s', first given on line %d",
                  NODE_SHOW_NAME(entry), earlier->node->line);
    return NULL;
}

static bool read_children(struct parser *parser, struct node *node, int depth)
{
    bool is_map = parser->event.type == YAML_MAPPING_START_EVENT;
    node->kind = is_map ? NODE_MAP : NODE_LIST;
    if (depth == MAX_DEPTH)
        return REFUSE(parser->loader, node->line, "nested more than %d deep", MAX_DEPTH);
    for (struct node **end = &node->first; advance(parser);) {
        if (parser->event.type == (is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
            return merge(parser, node, end);
        struct node *child =
            is_map ? read_entry(parser, node, depth + 1) : read_node(parser, depth + 1);
        if (!child)
            return false;
        if (is_map && strcmp(child->name, "<<") == 0)
            continue;
        *end = child;
        end = &child->next;
        node->count++;
    }
    return false;
}

/* Reads anything but an alias. Scalar, list and map events all begin with an anchor and a tag. */
static bool read_content(struct parser *parser, struct node *node, int depth)
{
    const char *tag = (const char *)parser->event.data.scalar.tag, *anchor = NULL;
    if (tag && strstr(tag, "tag:yaml.org,") != tag)
        return REFUSE(parser->loader, node->line, "YAML reads ! as a tag; %s", quote_it);
    if (parser->event.data.scalar.anchor &&
        !copy_string(parser, parser->event.data.scalar.anchor, &anchor))
        return false;
    bool read = parser->event.type == YAML_SCALAR_EVENT ? read_scalar(parser, node)
                                                        : read_children(parser, node, depth);
    return read && (!anchor || set_binding(parser, NULL, anchor, node));
}

/* Reads the node that begins at the current event, and stops at its last. */
static struct node *read_node(struct parser *parser, int depth)
{
    struct node *node = arena_allocate(&parser->loader->scratch, 1, sizeof *node);
    if (!loader_has(parser->loader, node))
        return NULL;
    size_t weight_before = parser->weight;
    node->line = (int)parser->event.start_mark.line + 1;
    if (!(parser->event.type == YAML_ALIAS_EVENT ? read_alias(parser, node)
                                                 : read_content(parser, node, depth)))
        return NULL;
    parser->weight += NODE_WEIGHT;
    node->weight = parser->weight - weight_before;
    if (parser->weight <= MAX_WEIGHT)
        return node;
    loader_report(parser->loader, node->line,
                  "with its aliases written out, the file is over %d MB", MAX_WEIGHT >> 20);
    return NULL;
}

/* Empty documents, such as a last line of `---` makes, do not count. */
static const struct node *read_stream(struct parser *parser)
{
    static const struct node nothing = {.line = 1};
    const struct node *root = &nothing;
    while (advance(parser)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const struct node *node = advance(parser) ? read_node(parser, 0) : NULL;
        if (!node)
            break;
        if (node->kind != NODE_NULL && root != &nothing) {
            loader_report(parser->loader, node->line, "a second YAML document begins here");
            break;
        }
        root = node->kind == NODE_NULL ? root : node;
    }
    return NULL;
}

const struct node *document_parse(struct loader *loader, struct text yaml)
{
    struct parser parser = {.loader = loader, .yaml = yaml};
    const struct node *root = NULL;
    if (map_init(&parser.bindings) && yaml_parser_initialize(&parser.events)) {
        yaml_parser_set_input_string(&parser.events, (const unsigned char *)yaml.data, yaml.size);
        root = read_stream(&parser);
    } else {
        loader_has(loader, NULL);
    }
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.events);
    map_free(&parser.bindings);
    return root;
}

const struct node *node_find(const struct node *map, const char *name)
{
    NODE_EACH(entry, map)
    if (strcmp(entry->name, name) == 0)
        return entry;
    return NULL;
}

int node_line(const struct node *map, const char *name)
{
    const struct node *entry = node_find(map, name);
    return (entry ? entry : map)->line;
}

const char *node_show_name(const struct node *node, char shown[TEXT_SHOWN_SIZE])
{
    const unsigned char *name = (const unsigned char *)node->name;
    size_t size = 0;
    /* 0xEF begins the full-width colon, which is typed in place of the ASCII one. */
    while (name[size] && name[size] != 0xEF &&
           (name[size] >= 0x80 || isalnum(name[size]) || strchr("_-.<", name[size])))
        size++;
    return text_show((struct text){node->name, size}, shown);
}
