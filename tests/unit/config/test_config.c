#include "base/buffer.h"
#include "unit/config/load.h"

#include <stdlib.h>

#define PRODUCT SHOP "  product:\n    key: product:{id}\n    origin: shop\n    table: product\n"

TEST(fills_in_every_default)
{
    struct config *config = load(PRODUCT);
    assert_string_equal(config->listen.items[0].host, "127.0.0.1");
    assert_int_equal(config->listen.items[0].port, 6380);
    assert_int_equal(config->http.items[0].port, 6381);
    assert_int_equal(config->memory_bytes, 256 << 20);
    assert_in_range(config->threads, 1, 8);
    assert_int_equal(config->redis.hosts.count, 0);
    assert_int_equal(config->redis_timeout_ms, 75);
    assert_string_equal(config->namespace, "sw");

    const struct cache_config *cache = &config->caches[0];
    assert_ptr_equal(cache->origin, &config->origins[0]);
    assert_string_equal(cache->origin->url.path, "/tmp/shop.db");
    assert_int_equal(cache->origin->connections, 10);
    assert_int_equal(cache->origin->timeout_ms, 1000);
    assert_int_equal(cache->origin->double_delete_ms, 1000);
    assert_int_equal(cache->line, 3);
    assert_text(cache->literals[0], "product:");
    assert_string_equal(cache->params[0].name, "id");
    assert_int_equal(cache->params[0].type, PARAM_UNKNOWN);
    assert_true(cache->params[0].min == INT64_MIN && cache->params[0].max == INT64_MAX);
    assert_int_equal(cache->ttl_ms, 600000);
    assert_true(cache->jitter == 0.1 && cache->refresh.share == 0.8);
    assert_int_equal(cache->absent_ttl_ms, 60000);
    assert_int_equal(cache->deadline_ms, 2000);
    assert_int_equal(cache->max_unconfirmed_ms, 5000);
    assert_int_equal(cache->compress_bytes, 1024);
    assert_int_equal(cache->max_value_bytes, 16 << 20);
    config_free(config);
}

TEST(reads_files_as_people_type_them)
{
    struct config *config =
        load("\xEF\xBB\xBF---\r\nmemory: 10 mb\r\nhttp: OFF\r\nlisten: [6390, 'UNIX:./a.sock']\r\n"
             "caches:\r\n  商品:\r\n    key: 商品:{ 编号 }\r\n    origin: café\r\n    table: t\r\n"
             "    ttl: 1.5S\r\n    sensitive: TRUE\r\n    rows: Many\r\n    refresh: 1 s\r\n"
             "    params: {编号: {min: -1_000}}\r\n    compress: off\r\n"
             "origins:\r\n  café: {url: 'SQLITE:///a b.db'}\r\n---\r\n");
    const struct cache_config *cache = &config->caches[0];
    assert_int_equal(config->memory_bytes, 10 << 20);
    assert_int_equal(config->http.count, 0);
    assert_int_equal(config->listen.items[0].port, 6390);
    assert_string_equal(config->listen.items[1].path, "/tmp/a.sock");
    assert_string_equal(cache->origin->url.path, "/a b.db");
    assert_string_equal(cache->params[0].name, "编号");
    assert_true(cache->params[0].type == PARAM_INT && cache->params[0].min == -1000);
    assert_true(cache->sensitive && cache->rows == ROWS_MANY);
    assert_true(cache->ttl_ms == 1500 && cache->absent_ttl_ms == 1500);
    assert_true(cache->refresh.share == 0 && cache->refresh.age_ms == 1000);
    assert_true(cache->compress_bytes == INT64_MAX);
    config_free(config);
}

TEST(never_and_off_have_no_end)
{
    struct config *config = load(PRODUCT "    ttl: Never\n    refresh: off\n");
    assert_true(config->caches[0].ttl_ms == TIME_NEVER);
    assert_true(config->caches[0].refresh.share == 0);
    assert_true(config->caches[0].refresh.age_ms == TIME_NEVER);
    config_free(config);
}

TEST(merges_anchored_maps_with_own_entries_first)
{
    struct config *config = load("common: &common {origin: shop, table: t, ttl: 1h}\n"
                                 "x-quick: &quick {ttl: 1s, deadline: 1s}\n" SHOP
                                 "  a: &a {<<: [*quick, *common], key: 'a:{id}'}\n"
                                 "  b: {key: 'b:{id}', <<: *a, deadline: 3s}\n");
    assert_int_equal(config->caches[0].ttl_ms, 1000);
    assert_string_equal(config->caches[1].key, "b:{id}");
    assert_string_equal(config->caches[1].table, "t");
    assert_int_equal(config->caches[1].deadline_ms, 3000);
    config_free(config);
}

TEST(refuses_runaway_aliases_and_nesting)
{
    struct buffer yaml = {0};
    buffer_printf(&yaml, "{x-0: &a0 [a, a]");
    for (int i = 1; i < 60; i++)
        buffer_printf(&yaml, ", x-%d: &a%d [*a%d, *a%d]", i, i, i - 1, i - 1);
    assert_refused(buffer_string(&yaml), 1, "aliases written out");
    buffer_clear(&yaml);
    for (int i = 0; i < 100000; i++)
        buffer_append_byte(&yaml, '[');
    assert_refused(buffer_string(&yaml), 1, "nested more than");
    buffer_free(&yaml);
    assert_refused("a: &a {b: *a}", 1, "no anchor");
}

TEST(reads_the_environment)
{
    setenv("SEAWALL_TEST", "a$b", 1);
    setenv("SEAWALL_EMPTY", "", 1);
    struct config *config = load("password: ${SEAWALL_TEST}$1$${x}\nmemory: ${SEAWALL_UNSET:-2MB}");
    assert_string_equal(config->password, "a$b$1${x}");
    assert_int_equal(config->memory_bytes, 2 << 20);
    config_free(config);
    assert_refused("\npassword: ${SEAWALL_UNSET}", 2, "SEAWALL_UNSET is not set");
    assert_refused("password: ${SEAWALL_EMPTY}", 1, "password is empty");
    assert_refused("password: a${s3cr", 1, "${NAME}");
}

TEST(names_the_line_and_the_cause)
{
    assert_refused("\nmemroy: 1GB", 2,
                   "unknown top-level option 'memroy'; the nearest is 'memory'");
    assert_refused(PRODUCT "    tll: 5s", 7, "the nearest is 'ttl'");
    assert_refused(PRODUCT "    ttl: 600", 7, "with its unit");
    assert_refused(PRODUCT "    ttl: 0s", 7, "from 1ms to 3650d, or never");
    assert_refused(PRODUCT "    ttl: -5s", 7, "from 1ms");
    assert_refused(PRODUCT "    ttl:", 7, "ttl has no value");
    assert_refused(PRODUCT "    jitter: 0.1", 7, "such as 10%");
    assert_refused(PRODUCT "    refresh: 80", 7, "such as 80% or 5m");
    assert_refused(PRODUCT "    rows: all", 7, "one or many, not 'all'");
    assert_refused(PRODUCT "    sensitive: maybe", 7, "true or false");
    assert_refused(PRODUCT "    table: again", 7, "duplicate 'table', first given on line 6");
    assert_refused(PRODUCT "    params: {di: int}", 7, "the nearest is {id}");
    assert_refused(PRODUCT "    params: {id: float}", 7, "text, int or uuid");
    assert_refused(PRODUCT "    params: {id: {pattern: '(a'}}", 7, "parenthesis");
    assert_refused(PRODUCT "\tttl: 5s", 7, "indent with spaces");
    assert_refused("origins:\n\tshop: 1", 2, "indent with spaces");
    assert_refused(SHOP "  a:\n    key: {id}", 4, "begins with { in quotes");
    assert_refused(SHOP "  a:\n    key: {id}:name", 4, "in quotes");
    assert_refused(SHOP "  a: {key: a, origin: shpo}", 3, "the nearest is 'shop'");
    assert_refused(SHOP "  a: {origin: shop}", 3, "cache 'a' needs the option 'key'");
    assert_refused(SHOP "  a: {key: a, table: t}", 3, "needs the option 'origin'");
    assert_refused(SHOP "  a b: {key: a}", 3, "name must be");
    assert_refused(SHOP "  - key: a", 2, "caches must be a map");
    assert_refused("\nthreads:\u00a01", 2, "no-break space");
    assert_refused(SHOP "\u00a0 a: 1", 3, "no-break space");
    assert_refused("threads: 0", 1, "from 1 to 256");
    assert_refused("listen: localhost:70000", 1, "port");
    assert_refused("namespace: a{b}", 1, "namespace must be");
    assert_refused("threads: 1\n# caf\xE9\n", 2, "UTF-8");
    assert_refused("threads: 1\n---\nthreads: 2", 3, "second YAML document");
}

#define KEYED(key) SHOP "  a:\n    origin: shop\n    table: t\n    key: " key "\n"
#define QUERIED(query) SHOP "  a:\n    origin: shop\n    key: a:{id}\n    query: " query

TEST(refuses_what_yaml_would_take_for_something_else)
{
    assert_refused(KEYED("\u201cproduct:{id}\u201d"), 6, "curly quote");
    assert_refused("{password: \u2018s3cret\u2019}", 1, "curly quote");
    assert_refused(KEYED("product:{id}\u00a0"), 6, "U+00A0");
    assert_refused(KEYED("product:\u200b{id}"), 6, "U+200B");
    assert_refused(KEYED("product\uff1a{id}"), 6, "full-width colon");
    assert_refused(KEYED("product:*"), 6, "is written {id}");
    assert_refused(KEYED("product:<id>"), 6, "is written {id}");
    assert_refused("memory\uff1a1GB\nthreads: 1", 1, "full-width colon");
    assert_refused("origins:\n\u3000a: 1", 2, "full-width or no-break space");
    assert_refused(PRODUCT "    fallback: none", 7, "leave the option out");
    assert_refused("password: Off", 1, "leave the option out");
    assert_refused("tls: off", 1, "leave the option out");
    assert_refused("passthrough: lock:*, count:*", 1, "as a list");
    assert_refused("passthrough:\n  lock:*\n  count:*", 1, "as a list");
    assert_refused("passthrough: [lock:*\uff0ccount:*]", 1, "full-width comma");
    assert_refused(QUERIED(">\n      SELECT {id} -- one\n      WHERE live\n"), 6, "with |");
    assert_refused(QUERIED(">\n      SELECT {id} # one\n      WHERE live"), 6, "with |");
    assert_refused(QUERIED("SELECT {id} -- one\n      WHERE live\n"), 6, "with |");
    assert_refused("password: $PASSWORD", 1, "${NAME}");
    assert_refused("redis: redis://:$(REDIS_PASSWORD)@h", 1, "${NAME}");
}

TEST(takes_what_is_quoted_as_it_is_meant)
{
    struct config *config = load("password: pa$SW0RD\npassthrough: 'a, b'\n" KEYED(
        "'\u201ca\uff1a*'") "    fallback: 'none'");
    assert_string_equal(config->password, "pa$SW0RD");
    assert_string_equal(config->passthrough.items[0], "a, b");
    assert_string_equal(config->caches[0].key, "\u201ca\uff1a*");
    assert_string_equal(config->caches[0].fallback, "none");
    config_free(config);
    config = load(QUERIED("|\r\n      SELECT {id} -- one\r\n      WHERE live\r\n"));
    assert_string_equal(config->caches[0].query, "SELECT {id} -- one\nWHERE live");
    config_free(config);
    config_free(load(QUERIED(">\n      SELECT {id} -- one\n")));
}

TEST(drops_the_line_break_that_ends_a_secret)
{
    setenv("SEAWALL_TEST", "p@ss \r\n", 1);
    struct config *config = load("password: >\n  word\nredis: redis://:${SEAWALL_TEST}@h");
    assert_string_equal(config->password, "word");
    assert_string_equal(config->redis.password, "p@ss ");
    config_free(config);
}

TEST(refuses_contradictions)
{
    assert_refused(PRODUCT "    query: SELECT 1", 7, "both table and query");
    assert_refused(PRODUCT "    fallback: ''\n    consistency: strict", 7, "cannot go with");
    assert_refused(PRODUCT "    stale_if_error: 1s\n    consistency: strict", 7, "cannot go with");
    assert_refused(PRODUCT "    refresh: 10m", 7, "shorter than ttl");
    assert_refused(PRODUCT "    value: a\n    rows: many", 7, "rows: many");
    assert_refused(PRODUCT "    value: a\n    columns: [b]", 7, "not among the columns");
    assert_refused(PRODUCT "    columns: [b, b]", 7, "duplicate");
    assert_refused(PRODUCT "    params: {id: {min: 2, max: 1}}", 7, "min is above max");
    assert_refused(PRODUCT "    params: {id: {type: uuid, max: 1}}", 7, "only for the type int");
    assert_refused(PRODUCT "  b: {key: 'product:{sku}', origin: shop, table: t}", 7,
                   "same key pattern as 'product' on line 3");
    assert_refused(SHOP "  a: {key: a, origin: shop}", 3, "needs a table or a query");
    assert_refused(SHOP "  a: {key: a, origin: shop, query: q, columns: c}", 3, "goes with table");
    assert_refused(SHOP "  a: {key: 'a:{x}{y}'}", 3, "adjacent placeholders");
    assert_refused(SHOP "  a: {key: 'a:{x}:{x}'}", 3, "duplicate placeholder");
    assert_refused(SHOP "  a: {key: 'a:{x'}", 3, "brace");
    assert_refused(SHOP "  a: {key: 'a:}x{'}", 3, "brace");
    assert_refused(SHOP "  a: {key: 'a:{x:int}'}", 3, "under params");
    assert_refused("listen: [6390, '127.0.0.1:6390']", 1, "duplicate address");
    assert_refused("listen: 6381", 1, "same address");
    assert_refused("origins: {a: {url: 'loader:'}}", 1, "only for a program");
}

TEST(needs_a_password_beyond_loopback)
{
    assert_refused("listen: 0.0.0.0:6380", 1, "password must be set");
    assert_refused("listen: ':6380'", 1, "password must be set");
    assert_refused("listen: [6380, '[::]:6380']", 1, "password must be set");
    assert_refused("listen: 127.example.com:6380", 1, "password must be set");
    assert_refused("\nhttp: 10.0.0.1:80", 2, "password must be set");
    config_free(load("listen: ['[::1]:1', 'localhost:2', '127.8.8.8:3', 'unix:/tmp/s']"));
    config_free(load("listen: 0.0.0.0:6380\npassword: p"));
}

TEST(shows_no_password_however_it_is_mistyped)
{
    setenv("SEAWALL_TEST", "s3cret", 1);
    assert_refused("memory: ${SEAWALL_TEST}", 1, "${SEAWALL_TEST}");
    assert_refused("password:s3cret", 1, "expected top-level options");
    assert_refused("{password:s3cret}", 1, "a colon and a space after 'password'");
    assert_refused("{password s3cret}", 1, "a colon and a space after 'password'");
    assert_refused("memory: 1GB\n  password s3cret", 1, "memory must be");
    assert_refused("password: #s3cret", 1, "in quotes");
    assert_refused("password: &s3cret", 1, "in quotes");
    assert_refused("password: *s3cret", 1, "in quotes");
    assert_refused("password: !s3cret a", 1, "in quotes");
    assert_refused("password: @s3cret", 1, "in quotes");
    assert_refused("password: 's3cret\nthreads: 1\n", 1, "in quotes");
    assert_refused("origins: {a: {url: mysql://u:p,s3cret@h}}", 1, "with a comma in quotes");
    assert_refused("origins: {a: {url: 'mysql://h/d&password=s3cret'}}", 1, "begin with ?");
    assert_refused("origins: {a: {url: 'mysql://h;password=s3cret'}}", 1, "begin with ?");
    assert_refused("listen: redis://:s3cret@a:1", 1, "HOST:PORT");
    assert_refused("redis: redis://app:s3cret/0", 1, "port");
    assert_refused("origins: {a: {url: 'oracle://u:s3cret@h'}}", 1, "must begin postgres://");
    assert_refused("origins: {a: 'mysql://u:s3cret@h'}", 1, "such as 'url: ...'");
    assert_refused(SHOP "  a: {key: a, origin: 'mysql://u:s3cret@h'}", 3, "under origins");
}

TEST(gives_a_loader_the_caches_without_an_origin)
{
    struct config *config = load_source((struct config_source){.has_loader = true});
    assert_string_equal(config->caches[0].name, "default");
    assert_int_equal(config->caches[0].param_count, 1);
    assert_int_equal(config->caches[0].origin->kind, ORIGIN_LOADER);
    assert_int_equal(config->caches[0].origin->connections, 10);
    config_free(config);

    config =
        load_source((struct config_source){NULL, PRODUCT "  b: {key: b}\n  c: {key: c}", true});
    assert_int_equal(config->origin_count, 2);
    assert_ptr_equal(config->caches[2].origin, &config->origins[1]);
    config_free(config);

    config = load_source(
        (struct config_source){NULL, "origins: {own: {url: 'loader:', connections: 3}}", true});
    assert_int_equal(config->caches[0].origin->connections, 3);
    config_free(config);
}

TEST(gives_each_node_its_own_state_folder)
{
    setenv("STATE_DIRECTORY", "/state:/other", 1);
    struct config *configs[] = {load(""), load("listen: 6390"), load("namespace: b"),
                                load("listen: unix:/a"), load("listen: unix:/b")};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        assert_memory_equal(configs[i]->state_dir, "/state/", 7);
        for (size_t j = i + 1; j < COUNT_OF(configs); j++)
            assert_string_not_equal(configs[i]->state_dir, configs[j]->state_dir);
        config_free(configs[i]);
    }
    unsetenv("STATE_DIRECTORY");
    setenv("XDG_STATE_HOME", "/xdg", 1);
    struct config *config = load("");
    assert_memory_equal(config->state_dir, "/xdg/seawall/sw-6380-", 21);
    config_free(config);
}

static uint64_t fingerprint(const char *url, const char *options)
{
    struct buffer yaml = {0};
    buffer_printf(&yaml, "origins: {o: {url: '%s'}}\ncaches: {c: {key: 'c:{id}', origin: o, %s}}",
                  url, options);
    struct config *config = load(buffer_string(&yaml));
    uint64_t result = config->caches[0].fingerprint;
    config_free(config);
    buffer_free(&yaml);
    return result;
}

TEST(fingerprints_what_shapes_a_value_and_nothing_else)
{
    const char *url = "postgres://u:a@h/d";
    uint64_t base = fingerprint(url, "table: t");
    assert_true(base == fingerprint("postgresql://u:b@h:5432/d?sslmode=require&password=c",
                                    "table: t, ttl: 1s, compress: off, sensitive: true"));
    const char *urls[] = {"postgres://u:a@g/d",   "postgres://u:a@h/e",
                          "postgres://u:a@h:1/d", "postgres://v:a@h/d",
                          "mysql://u:a@h/d",      "postgres://u:a@h/d?dbname=e"};
    for (size_t i = 0; i < COUNT_OF(urls); i++)
        assert_true(base != fingerprint(urls[i], "table: t"));
    const char *options[] = {"table: u", "query: t", "table: t, columns: a", "table: t, value: a",
                             "table: t, rows: many"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_true(base != fingerprint(url, options[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fills_in_every_default),
        cmocka_unit_test(reads_files_as_people_type_them),
        cmocka_unit_test(never_and_off_have_no_end),
        cmocka_unit_test(merges_anchored_maps_with_own_entries_first),
        cmocka_unit_test(refuses_runaway_aliases_and_nesting),
        cmocka_unit_test(reads_the_environment),
        cmocka_unit_test(names_the_line_and_the_cause),
        cmocka_unit_test(refuses_what_yaml_would_take_for_something_else),
        cmocka_unit_test(takes_what_is_quoted_as_it_is_meant),
        cmocka_unit_test(drops_the_line_break_that_ends_a_secret),
        cmocka_unit_test(refuses_contradictions),
        cmocka_unit_test(needs_a_password_beyond_loopback),
        cmocka_unit_test(shows_no_password_however_it_is_mistyped),
        cmocka_unit_test(gives_a_loader_the_caches_without_an_origin),
        cmocka_unit_test(gives_each_node_its_own_state_folder),
        cmocka_unit_test(fingerprints_what_shapes_a_value_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
