#include "origin/sql/driver.h"
#include "unit/test.h"

static const struct cache_config cache = {
    .key = "k:{id}", .params = {{.name = "id"}}, .param_count = 1};

/* `expected` is the query with NULL for each placeholder, or the start of the error. */
static void assert_reads(const struct sql_driver *driver, const char *text, const char *expected)
{
    struct arena arena = {0};
    struct buffer out = {0};
    struct sql_query query;
    struct error error;
    if (sql_query_parse(&query, text, &cache, &driver->syntax, &arena, &error))
        sql_query_write(&out, &query, 0, query.count, NULL);
    else
        buffer_printf(&out, "%.*s", (int)strlen(expected), error.message);
    assert_string_equal(buffer_string(&out), expected);
    buffer_free(&out);
    arena_free(&arena);
}

TEST(placeholders_are_only_outside_strings_names_and_comments)
{
    assert_reads(&sqlite_driver, "select '''{id}', \"{id}\", [{id}], `{id}`, '\\', { id }--{x}\n;;",
                 "select '''{id}', \"{id}\", [{id}], `{id}`, '\\', NULL");
    assert_reads(&postgres_driver,
                 "SELECT E'\\'{x}', $a$ $$ {x} $a$, a[{id}] /* /* */ {x} */ ? b$1",
                 "SELECT E'\\'{x}', $a$ $$ {x} $a$, a[NULL] /* /* */ {x} */ ? b$1");
    assert_reads(&mysql_driver, "SELECT '\\'{x}', 1--{id}, {d '2024-01-02'} # {x}\n, {id} -- {x}",
                 "SELECT '\\'{x}', 1--NULL, {d '2024-01-02'} # {x}\n, NULL");
}

TEST(a_query_that_cannot_be_right_is_refused)
{
    static const char *const cases[][2] = {
        {"", "must be a SELECT"},
        {"DELETE FROM t WHERE id = {id}", "must be a SELECT"},
        {"SELECT {id}; SELECT 1", "has more than one statement"},
        {"SELECT '{id}'", "does not use {id}"},
        {"SELECT {id}, {sku}", "has {sku}, which the key k:{id} lacks"},
        {"SELECT {id}, ?", "has a parameter of the database's own"},
        {"SELECT {id}, 'a", "has a quote that is never closed"},
        {"SELECT {id} /*", "has a comment that is never closed"},
        {"SELECT ({id}", "has a '(' that is never closed"},
        {"SELECT {id})", "has a ')' too many"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_reads(&mysql_driver, cases[i][0], cases[i][1]);
    assert_reads(&postgres_driver, "SELECT {id}, $1", "has a parameter of the database's own");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(placeholders_are_only_outside_strings_names_and_comments),
        cmocka_unit_test(a_query_that_cannot_be_right_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
