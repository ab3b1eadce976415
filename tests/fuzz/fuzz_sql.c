/* Text that is SQL or comes from a database: queries, logged statements and sets of GTIDs. */
#include "feed/binlog/gtid.h"
#include "feed/binlog/statement.h"
#include "fuzz/fuzz.h"
#include "origin/replica/progress.h"
#include "origin/sql/query.h"

/* Written with its placeholders as they were, a query is what was typed. */
static void try_query(const char *text, const struct sql_syntax *syntax)
{
    static const struct cache_config cache = {
        .key = "k:{a}:{b}", .params = {{.name = "a"}, {.name = "b"}}, .param_count = 2};
    struct arena arena = {0};
    struct buffer written = {0};
    struct sql_query query;
    struct error error;
    if (sql_query_parse(&query, text, &cache, syntax, &arena, &error)) {
        const char **marks = arena_allocate(&arena, query.slot_count, sizeof *marks);
        for (size_t i = 0; i < query.count; i++)
            if (query.tokens[i].kind == SQL_TOKEN_PLACEHOLDER)
                marks[query.tokens[i].slot] = arena_copy(&arena, query.tokens[i].text);
        sql_query_write(&written, &query, 0, query.count, marks);
        assert(strncmp(written.data, query.tokens->text.data, written.size) == 0);
    }
    buffer_free(&written);
    arena_free(&arena);
}

static void try_gtids(const char *text, bool is_mariadb)
{
    struct gtid_set set = {.is_mariadb = is_mariadb}, copy = set;
    struct buffer printed = {0};
    if (gtid_parse(&set, text)) {
        gtid_print(&set, &printed);
        assert(gtid_parse(&copy, buffer_string(&printed)));
        assert(gtid_contains(&set, &copy) && gtid_contains(&copy, &set));
    }
    buffer_free(&printed);
    buffer_free(&set.ranges);
    buffer_free(&copy.ranges);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct sql_syntax syntaxes[] = {
        {.name_quote = '`', .bracket_names = true},
        {.name_quote = '`', .backslash_strings = true, .hash_comments = true},
        {.name_quote = '"', .postgres_strings = true, .numbered_marks = true},
    };
    struct text input = fuzz_input(data, size), rest;
    statement_classify(input, &rest);
    assert(fuzz_lies_in(rest, input));
    statement_mentions(input, "product");

    struct progress progress = {0};
    if (progress_parse(&progress, input))
        assert(progress_covers(&progress, &progress));
    progress_free(&progress);

    char *text = fuzz_take_string(&input);
    for (size_t i = 0; i < COUNT_OF(syntaxes); i++)
        try_query(text, &syntaxes[i]);
    try_gtids(text, false);
    try_gtids(text, true);
    free(text);
    return 0;
}
