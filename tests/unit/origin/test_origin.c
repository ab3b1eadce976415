/* The origin's interface, on SQLite and on a loader. */
#include "origin/origin.h"

#include "base/buffer.h"
#include "unit/config/load.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

struct rig {
    char path[32];
    struct config *config;
    struct origin *origin;
    struct origin_connection *connection;
};

static void rig_connect(struct rig *rig, const struct origin_loader *loader)
{
    struct error error;
    rig->origin =
        origin_create(rig->config, rig->config->caches[0].origin, loader, &(struct log){0}, &error);
    if (!rig->origin)
        fail_msg("%s", error.message);
    rig->connection = origin_connection_create(rig->origin);
}

static void rig_start(struct rig *rig, const char *schema, const char *cache)
{
    *rig = (struct rig){.path = "/tmp/seawall-XXXXXX"};
    close(mkstemp(rig->path));
    sqlite3 *database;
    sqlite3_open(rig->path, &database);
    sqlite3_exec(database, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    assert_int_equal(sqlite3_exec(database, schema, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);

    struct buffer yaml = {0};
    buffer_printf(&yaml, "origins: {db: {url: 'sqlite:%s', timeout: 1m}}\n", rig->path);
    buffer_printf(&yaml, "caches: {c: {origin: db, %s}}", cache);
    rig->config = load(buffer_string(&yaml));
    buffer_free(&yaml);
    rig_connect(rig, NULL);
}

static void rig_stop(struct rig *rig)
{
    origin_connection_destroy(rig->connection);
    origin_destroy(rig->origin);
    config_free(rig->config);
    unlink(rig->path);
}

static enum param_type type_in(const char *query)
{
    struct error cache;
    error_set(&cache, "key: 'k:{x}', query: \"%s\"", query);
    struct rig rig;
    rig_start(&rig, "CREATE TABLE a (id INTEGER, code TEXT); CREATE TABLE b (id TEXT, n INT)",
              cache.message);
    struct batch batch = {.cache = rig.config->caches};
    origin_load(rig.connection, &batch);
    if (!batch.described)
        fail_msg("%s: %s", query, batch.error.message);
    rig_stop(&rig);
    return batch.types[0];
}

TEST(a_placeholder_has_the_type_of_what_it_is_compared_with)
{
    static const char *const integers[] = {
        "SELECT 1 FROM a WHERE id={x}",
        "SELECT 1 FROM a WHERE ({x}) >= main.a.[id]",
        "SELECT 1 FROM a WHERE code = 'x' AND id NOT IN (1, {x})",
        "SELECT 1 FROM a WHERE id BETWEEN 1 AND {x}",
        "SELECT 1 FROM a WHERE (code, id) = ('x', {x})",
        "SELECT 1 FROM b JOIN a t ON t.id = {x}",
        "SELECT 1 FROM b WHERE n IN (SELECT 1 FROM a WHERE id = {x})",
        "SELECT (SELECT 1 FROM b WHERE t.id = {x}) FROM a t",
        "WITH c AS (SELECT id AS m FROM a) SELECT 1 FROM c WHERE m = {x}",
        "SELECT id FROM b UNION SELECT code FROM a WHERE id = {x}",
        "SELECT 1 FROM a LIMIT 5, {x}",
    };
    static const char *const texts[] = {
        "SELECT 1 FROM b WHERE id = {x}",
        "SELECT 1 FROM a WHERE id IN (SELECT n FROM b WHERE id = {x})",
        "SELECT 1 FROM a WHERE id = 1 AND lower(code) = {x}",
        "SELECT 1 FROM a WHERE id = length({x})",
        "SELECT 1 FROM a WHERE code || id = {x}",
        "SELECT 1 FROM a WHERE {x} = id || code",
        "SELECT 1 FROM a WHERE id = {x} || '0'",
        "SELECT {x}",
    };
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (type_in(integers[i]) != PARAM_INT)
            fail_msg("not an integer: %s", integers[i]);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (type_in(texts[i]) != PARAM_TEXT)
            fail_msg("not text: %s", texts[i]);
}

struct listing {
    struct scan scan;
    struct buffer keys;
};

static void note_key(struct scan *scan, struct text key)
{
    struct listing *listing = CONTAINER_OF(scan, struct listing, scan);
    buffer_printf(&listing->keys, "%.*s ", (int)key.size, key.data);
}

TEST(pages_of_any_size_list_each_key_once_whatever_a_column_holds)
{
    struct rig rig;
    rig_start(&rig,
              "CREATE TABLE t (a, b TEXT); CREATE INDEX i ON t (b, a); INSERT INTO t VALUES"
              " (2, 'x'), (2, 'x'), (1.5, 'x'), ('1', 'x'), (x'30', 'x'), (NULL, 'x'), (-1, 'y')",
              "key: '{a}:{b}', table: t");
    for (size_t limit = 1; limit <= 6; limit++) {
        struct listing listing = {.scan = {.limit = limit, .visit = note_key}};
        while (!listing.scan.finished) {
            struct batch batch = {.cache = rig.config->caches->filter.source,
                                  .scan = &listing.scan};
            origin_load(rig.connection, &batch);
            assert_int_equal(batch.status, BATCH_DONE);
        }
        assert_text(buffer_text(&listing.keys), "1.5:x 2:x 1:x 0:x -1:y ");
        blob_release(listing.scan.cursor);
        buffer_free(&listing.keys);
    }
    rig_stop(&rig);
}

TEST(an_interrupted_origin_fails_an_endless_load)
{
    struct rig rig;
    rig_start(&rig, "",
              "key: 'k:{x}', query: 'WITH RECURSIVE r(n) AS (SELECT {x} UNION ALL"
              " SELECT n FROM r) SELECT count(*) FROM r'");
    origin_interrupt(rig.origin);
    struct batch batch = {
        .cache = rig.config->caches, .loads = &(struct load){.key = TEXT("k:1")}, .count = 1};
    origin_load(rig.connection, &batch);
    assert_int_equal(batch.status, BATCH_TIMED_OUT);
    rig_stop(&rig);
}

static void count_call(void *calls, struct batch *batch)
{
    (void)batch;
    ++*(int *)calls;
}

TEST(a_loader_is_called_only_with_a_valid_key)
{
    struct rig rig = {.config = load_source((struct config_source){
                          "test.yaml", "caches: {c: {key: 'k:{x}', params: {x: int}}}", true})};
    int calls = 0;
    rig_connect(&rig, &(struct origin_loader){count_call, &calls, 8});
    for (size_t count = 0; count <= 2; count++) {
        struct load loads[] = {{.key = TEXT("k:07")}, {.key = TEXT("k:7")}};
        struct batch batch = {.cache = rig.config->caches, .loads = loads, .count = count};
        origin_load(rig.connection, &batch);
        assert_int_equal(batch.max_keys, 8);
        assert_int_equal(calls, count == 2);
        assert_int_equal(loads[0].status, count ? LOAD_INVALID : LOAD_ABSENT);
        blob_release(loads[0].value);
    }
    rig_stop(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_placeholder_has_the_type_of_what_it_is_compared_with),
        cmocka_unit_test(pages_of_any_size_list_each_key_once_whatever_a_column_holds),
        cmocka_unit_test(an_interrupted_origin_fails_an_endless_load),
        cmocka_unit_test(a_loader_is_called_only_with_a_valid_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
