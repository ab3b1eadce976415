#include "origin/sql/query.h"

#include <ctype.h>
#include <strings.h>

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

static const char *skip_word(const char *at, bool with_dollars)
{
    while (is_word_byte(*at) || (with_dollars && *at == '$'))
        at++;
    return at;
}

/* These return the end of what begins at `at`, or NULL if it is never closed. */

static const char *skip_block_comment(const char *at, bool nests)
{
    size_t depth = 1;
    for (at += 2; *at; at++) {
        if (at[0] == '*' && at[1] == '/') {
            if (--depth == 0)
                return at + 2;
            at++;
        } else if (nests && at[0] == '/' && at[1] == '*') {
            depth++;
            at++;
        }
    }
    return NULL;
}

static const char *skip_blanks(const char *at, const struct sql_syntax *syntax)
{
    while (at) {
        bool dashes =
            at[0] == '-' && at[1] == '-' && (!syntax->hash_comments || (unsigned char)at[2] <= ' ');
        if (isspace((unsigned char)*at))
            at++;
        else if (dashes || (*at == '#' && syntax->hash_comments))
            at += strcspn(at, "\n");
        else if (at[0] == '/' && at[1] == '*')
            at = skip_block_comment(at, syntax->postgres_strings);
        else
            break;
    }
    return at;
}

static const char *skip_quoted(const char *at, char close, bool backslashes)
{
    for (at++; *at; at++) {
        if ((backslashes && *at == '\\' && at[1]) || (*at == close && at[1] == close))
            at++;
        else if (*at == close)
            return at + 1;
    }
    return NULL;
}

static const char *skip_dollar_quoted(const char *at, size_t tag_size)
{
    const char *body = at + tag_size, *close = memmem(body, strlen(body), at, tag_size);
    return close ? close + tag_size : NULL;
}

static const char *skip_token(const char *at, const struct sql_syntax *syntax,
                              struct sql_token *token)
{
    const char *after_name = skip_word(at + 1, false);
    token->kind = SQL_TOKEN_QUOTED;
    if (*at == '\'' || *at == '"')
        return skip_quoted(at, *at, syntax->backslash_strings);
    if (*at == syntax->name_quote || (*at == '[' && syntax->bracket_names))
        return skip_quoted(at, *at == '[' ? ']' : *at, false);
    if (syntax->postgres_strings && (*at == 'E' || *at == 'e') && at[1] == '\'')
        return skip_quoted(at + 1, '\'', true);
    if (syntax->postgres_strings && *at == '$' && *after_name == '$')
        return skip_dollar_quoted(at, (size_t)(after_name + 1 - at));

    token->kind = is_word_byte(*at) ? SQL_TOKEN_WORD : SQL_TOKEN_SYMBOL;
    return is_word_byte(*at) ? skip_word(at, true) : at + 1;
}

/*
 * Braces around anything else are the database's own, as in ODBC's {d '2024-01-02'}. A word that
 * the key lacks gets a `param` past its last.
 */
static const char *skip_placeholder(const char *at, const struct cache_config *cache,
                                    struct sql_token *token)
{
    const char *close = *at == '{' ? strchr(at, '}') : NULL;
    if (!close)
        return NULL;
    const char *start = at + 1 + strspn(at + 1, " "), *end = close;
    while (end > start && end[-1] == ' ')
        end--;
    struct text name = {start, (size_t)(end - start)};
    while (token->param < cache->param_count &&
           !text_equal(name, text_of(cache->params[token->param].name)))
        token->param++;
    token->kind = SQL_TOKEN_PLACEHOLDER;
    return token->param < cache->param_count || skip_word(start, false) == end ? close + 1 : NULL;
}

static bool split(struct sql_query *query, const char *at, const struct cache_config *cache,
                  const struct sql_syntax *syntax, struct error *error)
{
    size_t depth = 0;
    while ((at = skip_blanks(at, syntax)) && *at) {
        struct sql_token *token = &query->tokens[query->count++];
        const char *end = skip_placeholder(at, cache, token);
        if (!end && !(end = skip_token(at, syntax, token)))
            return FAIL(error, "has a quote that is never closed");
        if (*at == ')' && depth-- == 0)
            return FAIL(error, "has a ')' too many");
        if (syntax->numbered_marks ? *at == '$' && isdigit((unsigned char)at[1]) : *at == '?')
            return FAIL(error, "has a parameter of the database's own; write it as {name}");
        token->text = (struct text){at, (size_t)(end - at)};
        token->depth = depth;
        depth += *at == '(';
        at = end;
    }
    if (!at)
        return FAIL(error, "has a comment that is never closed");
    return depth == 0 || FAIL(error, "has a '(' that is never closed");
}

static bool match_placeholders(struct sql_query *query, const struct cache_config *cache,
                               struct error *error)
{
    bool is_used[CONFIG_MAX_PARAMS] = {0};
    for (struct sql_token *token = query->tokens; token < query->tokens + query->count; token++) {
        if (token->kind != SQL_TOKEN_PLACEHOLDER)
            continue;
        if (cache->lists)
            return FAIL(error, "lists every key, so it cannot have %s", TEXT_SHOW(token->text));
        if (token->param == cache->param_count)
            return FAIL(error, "has %s, which the key %s lacks", TEXT_SHOW(token->text),
                        cache->key);
        is_used[token->param] = true;
        token->slot = query->slot_count++;
    }
    for (size_t i = 0; i < cache->param_count && !cache->lists; i++)
        if (!is_used[i])
            return FAIL(error, "does not use {%s} (within quotes or a comment, it is only text)",
                        cache->params[i].name);
    return true;
}

bool sql_query_parse(struct sql_query *query, const char *text, const struct cache_config *cache,
                     const struct sql_syntax *syntax, struct arena *arena, struct error *error)
{
    *query = (struct sql_query){0};
    query->tokens = arena_allocate(arena, strlen(text) + 1, sizeof *query->tokens);
    if (!query->tokens)
        return FAIL(error, "needs more memory than there is");
    if (!split(query, text, cache, syntax, error))
        return false;
    while (sql_query_is(query, query->count - 1, ";"))
        query->count--;
    if (sql_query_find(query, 0, 0, ";") < query->count)
        return FAIL(error, "has more than one statement");
    if (!sql_query_is(query, 0, "SELECT WITH VALUES TABLE ("))
        return FAIL(error, "must be a SELECT");
    return match_placeholders(query, cache, error);
}

bool sql_query_is(const struct sql_query *query, size_t index, const char *words)
{
    if (index >= query->count)
        return false;
    struct text text = query->tokens[index].text;
    /* After a dot, even a reserved word is a name. */
    if (index > 0 && query->tokens[index].kind == SQL_TOKEN_WORD && text.data[-1] == '.')
        return false;
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == text.size && strncasecmp(words, text.data, size) == 0)
            return true;
    }
    return false;
}

size_t sql_query_find(const struct sql_query *query, size_t start, size_t depth, const char *words)
{
    size_t i = start;
    while (i < query->count && query->tokens[i].depth >= depth &&
           !(query->tokens[i].depth == depth && sql_query_is(query, i, words)))
        i++;
    return i;
}

void sql_query_write(struct buffer *out, const struct sql_query *query, size_t start, size_t end,
                     const char *const *marks)
{
    for (size_t i = start; i < end; i++) {
        const struct sql_token *token = &query->tokens[i];
        /* What lies between tokens is kept: a comment may be a hint to the optimizer. */
        const char *gap = i > start ? token[-1].text.data + token[-1].text.size : token->text.data;
        buffer_append(out, (struct text){gap, (size_t)(token->text.data - gap)});
        if (token->kind == SQL_TOKEN_PLACEHOLDER)
            buffer_append(out, text_of(marks ? marks[token->slot] : "NULL"));
        else
            buffer_append(out, token->text);
    }
}

void sql_write_name(struct buffer *out, const struct sql_syntax *syntax, struct text name)
{
    buffer_append_byte(out, syntax->name_quote);
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == syntax->name_quote)
            buffer_append_byte(out, name.data[i]);
        buffer_append_byte(out, name.data[i]);
    }
    buffer_append_byte(out, syntax->name_quote);
}
