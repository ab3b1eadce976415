#include "unit/config/load.h"

#include "config/change.h"

#define FED "origins: {db: {url: 'postgres://app@db/shop', feed: true}}\ncaches:\n"
#define ITEM(watch) FED "  item: {key: 'item:{id}', origin: db, table: item" watch "}\n"

TEST(a_feed_is_off_on_or_another_url_of_the_same_kind)
{
    struct config *config =
        load("origins:\n"
             "  off: {url: 'postgres://app@db/shop'}\n"
             "  on: {url: 'postgres://app@db/shop', feed: Yes}\n"
             "  own: {url: 'postgres://app@db/shop', feed: 'postgres://r:s3cr@db/shop'}\n");
    assert_false(config->origins[0].feed.enabled);
    assert_string_equal(config->origins[1].feed.url.user, "app");
    assert_string_equal(config->origins[2].feed.url.user, "r");
    assert_int_not_equal(config->origins[1].feed.id, config->origins[2].feed.id);
    config_free(config);
    assert_refused("origins: {db: {url: 'postgres://db/a', feed: 'mysql://r:s3cr@db/a'}}", 1,
                   "same kind");
    assert_refused("origins: {db: {url: 'postgres://db/a', feed: maybe}}", 1, "true or false");
}

TEST(a_cache_watches_its_own_table_besides_those_listed)
{
    struct config *config =
        load(ITEM(", watch: [{table: sku, key: {id: item_id}},"
                  "{table: seller, keys: \"SELECT {b}, '{no}', { a }, {b}\"}]"));
    const struct watches *watch = &config->caches[0].watch;
    assert_int_equal(watch->count, 3);
    assert_string_equal(watch->items[0].key.items[0], "item_id");
    assert_int_equal(watch->items[1].key.count, 2);
    assert_string_equal(watch->items[1].key.items[1], "a");
    assert_string_equal(watch->items[2].table, "item");
    assert_string_equal(watch->items[2].key.items[0], "id");
    config_free(config);

    config = load(ITEM(", watch: off"));
    assert_int_equal(config->caches[0].watch.count, 0);
    config_free(config);
}

TEST(a_watch_that_cannot_be_right_is_refused)
{
    assert_refused(SHOP "  a: {key: a, origin: shop, table: a, watch: b}", 3, "needs 'feed: true'");
    assert_refused(ITEM(", watch: [{clear: true}]"), 3, "needs the option 'table'");
    assert_refused(ITEM(", watch: [{table: a, clear: true, key: {id: a}}]"), 3, "one of key, keys");
    assert_refused(ITEM(", watch: [{table: a, key: {ib: a}}]"), 3, "the nearest is {id}");
    assert_refused(ITEM(", watch: [{table: a, key: id}]"), 3, "a map of placeholders");
    assert_refused(ITEM(", watch: [{table: a, columns: []}]"), 3, "at least one");
    assert_refused(ITEM(", watch: [{table: a, colums: [b]}]"), 3, "the nearest is 'columns'");
}

static bool keeps_feed(const char *yaml)
{
    struct config *running = load(ITEM("")), *next = load(yaml);
    bool keeps = change_keeps_feed(running, running->origins, next);
    assert_int_equal(keeps, change_keeps_cache(running->caches, next->caches));
    config_free(running);
    config_free(next);
    return keeps;
}

TEST(a_reload_restarts_a_feed_only_if_what_it_maps_has_changed)
{
    assert_true(keeps_feed(ITEM(", ttl: 1h, watch: item")));
    assert_false(keeps_feed(ITEM(", watch: {table: item, columns: name}")));
    assert_false(keeps_feed(ITEM(", watch: sku")));
    assert_false(keeps_feed(ITEM(", watch: []")));
}

TEST(a_feed_learns_that_a_cache_has_become_sensitive)
{
    struct config *running = load(ITEM("")), *next = load(ITEM(", sensitive: true"));
    assert_false(change_keeps_feed(running, running->origins, next));
    config_free(running);
    config_free(next);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_feed_is_off_on_or_another_url_of_the_same_kind),
        cmocka_unit_test(a_cache_watches_its_own_table_besides_those_listed),
        cmocka_unit_test(a_watch_that_cannot_be_right_is_refused),
        cmocka_unit_test(a_reload_restarts_a_feed_only_if_what_it_maps_has_changed),
        cmocka_unit_test(a_feed_learns_that_a_cache_has_become_sensitive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
