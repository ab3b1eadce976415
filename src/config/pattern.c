/* A cache's key pattern, and what its placeholders may be. */
#include "base/nearest.h"
#include "config/schema.h"
#include "config/slip.h"

#include <pcre2.h>

static bool add_placeholder(struct loader *loader, int line, struct cache_config *cache,
                            struct text literal, struct text name)
{
    if (cache->param_count == CONFIG_MAX_PARAMS)
        return REFUSE(loader, line, "a key can have at most %d placeholders", CONFIG_MAX_PARAMS);
    if (cache->param_count > 0 && literal.size == 0)
        return REFUSE(
            loader, line,
            "adjacent placeholders cannot be told apart; put text such as : between them");
    while (name.size > 0 && name.data[0] == ' ')
        name = (struct text){name.data + 1, name.size - 1};
    while (name.size > 0 && name.data[name.size - 1] == ' ')
        name.size--;
    if (name.size == 0 || memchr(name.data, ':', name.size))
        return REFUSE(loader, line,
                      "a placeholder holds just a name, as in {id}; its type goes "
                      "under params");
    for (size_t i = 0; i < cache->param_count; i++)
        if (text_equal(name, text_of(cache->params[i].name)))
            return REFUSE(loader, line, "the key has a duplicate placeholder {%s}",
                          TEXT_SHOW(name));

    cache->literals[cache->param_count] = literal;
    struct param_config *param = &cache->params[cache->param_count++];
    *param =
        (struct param_config){arena_copy(loader->arena, name), .min = INT64_MIN, .max = INT64_MAX};
    return loader_has(loader, param->name);
}

/* Only innermost braces make a placeholder, so cart:{{id}} has a Redis Cluster hash tag. */
static bool read_key(struct loader *loader, const struct option_row *row, const struct node *node,
                     void *field)
{
    struct cache_config *cache = field;
    if (!option_text.read(loader, row, node, &cache->key) || !slip_check_key(loader, node))
        return false;
    if (strlen(cache->key) > CONFIG_MAX_PATTERN_SIZE)
        return REFUSE(loader, node->line, "key can have at most %d bytes", CONFIG_MAX_PATTERN_SIZE);
    const char *literal = cache->key, *open = NULL;
    int depth = 0;
    for (const char *at = literal; *at && depth >= 0; at++) {
        if ((unsigned char)*at < ' ')
            return REFUSE(loader, node->line, "key holds a line break or a control character");
        depth += (*at == '{') - (*at == '}');
        if (*at == '{')
            open = at;
        if (*at != '}' || !open)
            continue;
        if (!add_placeholder(loader, node->line, cache,
                             (struct text){literal, (size_t)(open - literal)},
                             (struct text){open + 1, (size_t)(at - open - 1)}))
            return false;
        literal = at + 1;
        open = NULL;
    }
    cache->literals[cache->param_count] = text_of(literal);
    return depth == 0 || REFUSE(loader, node->line, "key has a brace without its partner");
}

const struct param_config *pattern_find_param(struct loader *loader,
                                              const struct cache_config *cache,
                                              const struct node *entry)
{
    struct nearest nearest = {.typed = entry->name};
    for (size_t i = 0; i < cache->param_count; i++) {
        if (strcmp(cache->params[i].name, entry->name) == 0)
            return &cache->params[i];
        nearest_offer(&nearest, cache->params[i].name);
    }
    if (!nearest.name)
        loader_report(loader, entry->line,
                      "a placeholder is named here, but the key has no placeholder");
    else
        loader_report(loader, entry->line, "the key has no placeholder {%s}; the nearest is {%s}",
                      NODE_SHOW_NAME(entry), nearest.name);
    return NULL;
}

static bool read_params(struct loader *loader, const struct option_row *row, const struct node *map,
                        void *field)
{
    struct cache_config *cache = field;
    if (map->kind != NODE_MAP)
        return option_refuse(loader, row, map, "a map, such as {id: int}");
    NODE_EACH(entry, map)
    {
        const struct param_config *param = pattern_find_param(loader, cache, entry);
        /* `id: int` is short for `id: {type: int}`. */
        struct node type = {NODE_TEXT, entry->line, "type", .text = entry->text};
        struct node options = {NODE_MAP, entry->line, entry->name, .first = &type};
        if (!param ||
            !option_read_table(loader, row->table, entry->kind == NODE_TEXT ? &options : entry,
                               &cache->params[param - cache->params]))
            return false;
    }
    return true;
}

bool pattern_finish_param(struct loader *loader, const struct node *map, void *target)
{
    struct param_config *param = target;
    if (!node_find(map, "min") && !node_find(map, "max"))
        return true;
    if (param->type != PARAM_UNKNOWN && param->type != PARAM_INT)
        return REFUSE(loader, node_line(map, "type"), "min and max are only for the type int");
    param->type = PARAM_INT;
    return param->min <= param->max || REFUSE(loader, node_line(map, "min"), "min is above max");
}

static void free_regex(void *code)
{
    pcre2_code_free(code);
}

static bool read_regex(struct loader *loader, const struct option_row *row, const struct node *node,
                       void *field)
{
    const char *text;
    if (!option_text.read(loader, row, node, &text))
        return false;
    int cause;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                      PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF, &cause, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(cause, message, sizeof message);
        return REFUSE(loader, node->line, "pattern: %s, at offset %zu", message, offset);
    }
    struct param_config *param = field;
    param->pattern = code;
    param->pattern_text = text;
    return arena_adopt(loader->arena, free_regex, code) || loader_has(loader, NULL);
}

const struct option_type pattern_key_type = {"pattern", read_key};
const struct option_type pattern_params_type = {"map", read_params};
const struct option_type pattern_regex_type = {"text", read_regex};
