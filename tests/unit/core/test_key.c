#include "base/random.h"
#include "core/key.h"
#include "unit/config/load.h"

#define CACHE(name, key) "  " name ": {key: '" key "', origin: shop, table: t}\n"

static const char *route(const struct key_router *router, const char *key)
{
    struct key_params params;
    const struct cache_config *cache = key_route(router, text_of(key), &params);
    return cache ? cache->name : "";
}

TEST(routes_to_the_pattern_with_the_most_literal_text)
{
    struct config *config =
        load(SHOP CACHE("user", "user:{id}") CACHE("cart", "user:{id}:cart") CACHE("me", "user:me")
                 CACHE("json", "{name}.json") CACHE("tagged", "tag:{{id}}"));
    struct key_router *router = key_router_create(config);
    assert_string_equal(route(router, "user:7"), "user");
    assert_string_equal(route(router, "user:"), "user");
    assert_string_equal(route(router, "user:cart"), "user");
    assert_string_equal(route(router, "user:7:cart"), "cart");
    assert_string_equal(route(router, "user:me"), "me");
    assert_string_equal(route(router, "user:men"), "user");
    assert_string_equal(route(router, "a.json"), "json");
    assert_string_equal(route(router, "tag:{7}"), "tagged");
    assert_string_equal(route(router, "User:7"), "");
    assert_string_equal(route(router, ""), "");
    key_router_destroy(router);
    config_free(config);
}

static void append_letters(struct buffer *out, struct random *random, int64_t count)
{
    while (count-- > 0)
        buffer_append_byte(out, "ab"[random_below(random, 2)]);
}

static size_t literal_size(const struct cache_config *cache)
{
    return strlen(cache->key) - 3 * cache->param_count;
}

TEST(routes_as_trying_every_pattern_would)
{
    struct random random = {1};
    struct buffer text = {0};
    for (int loaded = 0; loaded < 100;) {
        buffer_clear(&text);
        buffer_append(&text, TEXT(SHOP));
        for (int i = 0; i < 6; i++) {
            buffer_printf(&text, "  c%d: {origin: shop, table: t, key: '", i);
            for (int64_t param = random_below(&random, 3); param >= 0; param--) {
                append_letters(&text, &random, random_below(&random, 4));
                buffer_printf(&text, param ? "{%c}" : "%c}\n", param ? 'x' + (int)param : '\'');
            }
        }
        struct error error;
        struct config *config =
            config_load(&(struct config_source){.yaml = buffer_string(&text)}, &error);
        struct key_router *router = config ? key_router_create(config) : NULL;
        for (int round = 0; config && round < 200; round++) {
            buffer_clear(&text);
            append_letters(&text, &random, random_below(&random, 9));
            struct key_params params;
            size_t most = 0;
            for (size_t i = 0; i < config->cache_count; i++)
                if (key_split(&config->caches[i], buffer_text(&text), &params))
                    most = MAX(most, literal_size(&config->caches[i]) + 1);
            const struct cache_config *found = key_route(router, buffer_text(&text), &params);
            assert_int_equal(found ? literal_size(found) + 1 : 0, most);
        }
        loaded += config != NULL;
        key_router_destroy(router);
        config_free(config);
    }
    buffer_free(&text);
}

TEST(leaves_the_rest_to_the_last_value)
{
    struct config *config = load(SHOP CACHE("stock", "stock:{shop}:{sku}:n"));
    struct key_params params;
    assert_true(key_split(config->caches, TEXT("stock:a:b:c:n"), &params));
    assert_text(params.values[0], "a");
    assert_text(params.values[1], "b:c");
    assert_false(key_split(config->caches, TEXT("stock:a:n"), &params));
    assert_false(key_split(config->caches, TEXT("stock:n"), &params));
    config_free(config);
}

/* The error for a value of `k:{id}` with these options, or "" if it is valid. */
static struct error verdict(const char *options, struct text value)
{
    struct buffer yaml = {0};
    buffer_printf(&yaml, SHOP "  c: {key: 'k:{id}', %s}", options);
    struct config *config = load_source((struct config_source){NULL, buffer_string(&yaml), true});
    struct error error = {""};
    bool valid = key_validate(config->caches, &config->caches->params[0].type,
                              &(struct key_params){{value}}, &error);
    assert_true(valid == !error.message[0]);
    config_free(config);
    buffer_free(&yaml);
    return error;
}

#define WITH(param) "origin: shop, table: t, params: {id: " param "}"
#define assert_valid(options, value) assert_string_equal(verdict(options, TEXT(value)).message, "")
#define assert_invalid(options, value, cause) \
    assert_non_null(strstr(verdict(options, TEXT(value)).message, cause))

TEST(gives_an_integer_one_spelling)
{
    assert_valid(WITH("int"), "0");
    assert_valid(WITH("int"), "-9223372036854775808");
    assert_valid(WITH("int"), "18446744073709551615");
    const char *wrong[] = {"007",
                           "+7",
                           "7abc",
                           "7 ",
                           " 7",
                           "-0",
                           "7.0",
                           "-",
                           "７",
                           "18446744073709551616",
                           "09223372036854775808",
                           "-9223372036854775809"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_non_null(strstr(verdict(WITH("int"), text_of(wrong[i])).message, "integer"));
    assert_valid(WITH("{min: 1, max: 9}"), "1");
    assert_valid(WITH("{min: 1, max: 9}"), "9");
    assert_invalid(WITH("{min: 1, max: 9}"), "0", "{id} in k:{id} must be at least 1: got '0'");
    assert_invalid(WITH("{min: 1, max: 9}"), "18446744073709551615", "at most 9");
}

TEST(checks_uuids_and_text)
{
    assert_valid(WITH("uuid"), "123e4567-E89B-12d3-a456-426614174000");
    assert_invalid(WITH("uuid"), "123e4567e89b12d3a456426614174000", "UUID");
    assert_invalid(WITH("uuid"), "123e4567-e89b-12d3-a456-42661417400g", "UUID");
    assert_invalid(WITH("text"), "", "empty");
    assert_invalid(WITH("text"), "a\0b", "NUL");
    assert_invalid(WITH("text"), "\xED\xA0\x80", "UTF-8");
    assert_invalid(WITH("auto"), "caf\xC3", "UTF-8");
    assert_valid("", "a\0\xFF");
    assert_valid(WITH("{max_length: 2}"), "商品");
    assert_invalid(WITH("{max_length: 2}"), "abc", "at most 2 characters");
    assert_valid(WITH("{pattern: 'a|.\\d+'}"), "é12");
    assert_invalid(WITH("{pattern: 'a|.\\d+'}"), "ab", "match its pattern");
    assert_invalid(WITH("{pattern: '(a+)+'}"), "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!", "limits");

    char large[KEY_MAX_SIZE];
    memset(large, 'a', sizeof large);
    assert_string_equal(verdict("", (struct text){large, KEY_MAX_SIZE - 2}).message, "");
    assert_non_null(strstr(verdict("", (struct text){large, KEY_MAX_SIZE - 1}).message, "4096"));
}

TEST(keeps_a_sensitive_key_out_of_the_message)
{
    assert_null(strstr(verdict(WITH("int") ", sensitive: true", TEXT("s3cret")).message, "s3cret"));
    assert_invalid(WITH("int"), "s3cret", "s3cret");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(routes_to_the_pattern_with_the_most_literal_text),
        cmocka_unit_test(routes_as_trying_every_pattern_would),
        cmocka_unit_test(leaves_the_rest_to_the_last_value),
        cmocka_unit_test(gives_an_integer_one_spelling),
        cmocka_unit_test(checks_uuids_and_text),
        cmocka_unit_test(keeps_a_sensitive_key_out_of_the_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
