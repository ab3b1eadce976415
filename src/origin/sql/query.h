/* A cache's SQL as tokens, so that placeholders and clauses can be found. Immutable once parsed. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "config/config.h"

/* How a database writes names, strings and comments. */
struct sql_syntax {
    char name_quote;
    bool backslash_strings; /* a backslash escapes in every string */
    bool hash_comments;     /* and `--` needs a space after it */
    bool bracket_names;
    bool postgres_strings; /* E'...' and $tag$...$tag$; comments nest too */
    bool lowers_names;     /* those that are not quoted */
    bool numbered_marks;   /* parameters are $1, $2, not question marks */
    bool compares_rows;    /* an index serves (a, b) > (1, 2) */
};

struct sql_token {
    enum {
        SQL_TOKEN_WORD,
        SQL_TOKEN_QUOTED, /* a string or a name */
        SQL_TOKEN_SYMBOL,
        SQL_TOKEN_PLACEHOLDER,
    } kind;
    struct text text;
    size_t depth; /* of parentheses, which themselves count as outside */
    size_t slot;  /* of a placeholder: how many stand before it */
    size_t param; /* of a placeholder: which of the key pattern's it names */
};

struct sql_query {
    struct sql_token *tokens; /* without a final semicolon */
    size_t count;
    size_t slot_count;
};

/* The words that end a FROM clause. */
#define SQL_AFTER_FROM "WHERE GROUP HAVING WINDOW ORDER LIMIT UNION EXCEPT INTERSECT"

/* Checks that it is one SELECT, and that its placeholders are those of the cache's pattern. */
bool sql_query_parse(struct sql_query *query, const char *text, const struct cache_config *cache,
                     const struct sql_syntax *syntax, struct arena *arena, struct error *error);

/* Whether there is a token at `index`, and it is one of `words`, which spaces part. */
bool sql_query_is(const struct sql_query *query, size_t index, const char *words);

/* The first of `words` from `start` at `depth`; else where that depth, or the query, ends. */
size_t sql_query_find(const struct sql_query *query, size_t start, size_t depth, const char *words);

/* Writes tokens from `start` to before `end`, each placeholder as its slot's mark, or NULL. */
void sql_query_write(struct buffer *out, const struct sql_query *query, size_t start, size_t end,
                     const char *const *marks);

void sql_write_name(struct buffer *out, const struct sql_syntax *syntax, struct text name);
