#include "unit/config/load.h"

#include "feed/changes.h"

#include <stdio.h>
#include <stdlib.h>

struct bench {
    struct config *config;
    struct changes changes;
    struct reader_sink sink;
    struct buffer taken;
};

/* Rows of the table `sku` are (item_id, price). */
static struct bench *start(void)
{
    struct bench *bench = calloc(1, sizeof *bench);
    bench->config = load("origins: {db: {url: 'postgres://db/shop', feed: true}}\n"
                         "caches: {item: {key: 'item:{id}', origin: db, query: 'SELECT {id}',\n"
                         "  watch: {table: sku, key: {id: item_id}, columns: price}}}");
    assert_true(changes_init(&bench->changes, bench->config, bench->config->origins));
    bench->sink = changes_sink(&bench->changes);
    return bench;
}

static void stop(struct bench *bench)
{
    changes_free(&bench->changes);
    config_free(bench->config);
    buffer_free(&bench->taken);
    free(bench);
}

#define IS(text)                  \
    {                             \
        CELL_TEXT,                \
        {                         \
            text, sizeof text - 1 \
        }                         \
    }
#define AS(which)            \
    {                        \
        .kind = CELL_##which \
    }
#define ROW(...) ((const struct cell[]){__VA_ARGS__})

static void note(void *taken, const struct rule *rule)
{
    for (struct text items = {rule->items.data, rule->committed_size}; items.size > 0;) {
        buffer_append(taken, changes_next_item(&items));
        buffer_append_byte(taken, ' ');
    }
    if (rule->committed_why)
        buffer_append(taken, TEXT("clear "));
}

static const char *take(struct bench *bench)
{
    buffer_clear(&bench->taken);
    changes_take(&bench->changes, note, &bench->taken);
    return buffer_string(&bench->taken);
}

static void row(struct bench *bench, const struct cell *before, const struct cell *after)
{
    bench->sink.row(bench->sink.context, 0, before, after);
}

static const char *commit(struct bench *bench, const struct cell *before, const struct cell *after)
{
    row(bench, before, after);
    bench->sink.commit(bench->sink.context, TEXT("here"));
    return take(bench);
}

TEST(a_change_gives_the_old_and_the_new_folded_key)
{
    struct bench *b = start();
    assert_string_equal(commit(b, NULL, ROW(IS("Ab"), IS("5"))), "item:ab ");
    assert_string_equal(commit(b, ROW(IS("1"), IS("5")), NULL), "item:1 ");
    assert_string_equal(commit(b, ROW(IS("1"), IS("5")), ROW(IS("2"), AS(SAME))), "item:1 item:2 ");
    assert_string_equal(commit(b, ROW(IS("1"), IS("5")), ROW(AS(SAME), IS("6"))), "item:1 ");
    assert_string_equal(commit(b, ROW(AS(NULL), IS("5")), ROW(IS("3"), IS("5"))), "item:3 ");
    stop(b);
}

TEST(an_update_is_ignored_only_if_the_watched_columns_are_known_to_be_as_they_were)
{
    struct bench *b = start();
    assert_string_equal(commit(b, ROW(IS("1"), IS("5")), ROW(IS("1"), IS("5"))), "");
    assert_string_equal(commit(b, ROW(AS(UNKNOWN), AS(UNKNOWN)), ROW(AS(SAME), AS(SAME))), "");
    assert_string_equal(commit(b, ROW(IS("1"), AS(UNKNOWN)), ROW(IS("1"), IS("5"))), "item:1 ");
    assert_string_equal(commit(b, ROW(IS("1"), AS(UNKNOWN)), ROW(IS("1"), AS(UNKNOWN))), "item:1 ");
    assert_string_equal(commit(b, ROW(IS("1"), AS(NULL)), ROW(IS("1"), IS(""))), "item:1 ");
    stop(b);
}

TEST(a_key_that_is_not_known_clears)
{
    struct bench *b = start();
    assert_string_equal(commit(b, ROW(AS(UNKNOWN), IS("5")), ROW(IS("1"), IS("5"))), "clear ");
    assert_string_equal(commit(b, ROW(AS(UNKNOWN), IS("5")), ROW(AS(SAME), IS("6"))), "clear ");
    assert_string_equal(commit(b, NULL, ROW(AS(OPAQUE), IS("5"))), "clear ");
    stop(b);
}

TEST(an_open_transaction_stays_behind_when_those_before_it_are_taken)
{
    struct bench *b = start();
    row(b, NULL, ROW(IS("1"), IS("5")));
    b->sink.commit(b->sink.context, TEXT(""));
    row(b, NULL, ROW(IS("1"), IS("6")));
    row(b, NULL, ROW(IS("2"), IS("6")));
    assert_string_equal(take(b), "item:1 ");
    assert_string_equal(commit(b, NULL, ROW(IS("3"), IS("6"))), "item:1 item:2 item:3 ");

    b->sink.table(b->sink.context, 0, "TRUNCATE");
    assert_string_equal(take(b), "");
    assert_string_equal(commit(b, NULL, ROW(IS("4"), IS("6"))), "clear ");
    stop(b);
}

TEST(a_huge_transaction_takes_bounded_memory_and_becomes_a_clear)
{
    struct bench *b = start();
    static char id[2000];
    for (size_t size = 8; size <= sizeof id; size *= 250) {
        memset(id, 'x', size);
        for (int i = 0; i < 3 * CHANGES_MAX_KEYS; i++) {
            id[snprintf(id, sizeof id, "%07d", i)] = 'x';
            row(b, NULL, ROW({CELL_TEXT, {id, size}}, IS("5")));
            assert_true(b->changes.bytes <= CHANGES_MAX_BYTES);
        }
        assert_string_equal(commit(b, NULL, ROW(IS("1"), IS("5"))), "clear ");
        assert_int_equal(b->changes.bytes, 0);
    }
    stop(b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_gives_the_old_and_the_new_folded_key),
        cmocka_unit_test(
            an_update_is_ignored_only_if_the_watched_columns_are_known_to_be_as_they_were),
        cmocka_unit_test(a_key_that_is_not_known_clears),
        cmocka_unit_test(an_open_transaction_stays_behind_when_those_before_it_are_taken),
        cmocka_unit_test(a_huge_transaction_takes_bounded_memory_and_becomes_a_clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
