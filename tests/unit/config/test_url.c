#include "config/url.h"
#include "unit/config/load.h"

#include <stdlib.h>

TEST(takes_a_url_apart)
{
    struct arena arena = {0};
    struct error error;
    struct url url;
    assert_true(url_parse(&arena, "Postgres://a%20b:p%40@h1:1,[::1],%2Frun/my%20db?x=a@b&y=", &url,
                          &error));
    assert_string_equal(url.scheme, "postgres");
    assert_string_equal(url.user, "a b");
    assert_string_equal(url.password, "p@");
    assert_int_equal(url.hosts.count, 3);
    assert_int_equal(url.hosts.items[0].port, 1);
    assert_string_equal(url.hosts.items[1].host, "::1");
    assert_int_equal(url.hosts.items[1].port, 0);
    assert_string_equal(url.hosts.items[2].path, "/run");
    assert_string_equal(url.path, "my db");
    assert_int_equal(url.option_names.count, 2);
    assert_string_equal(url.option_values.items[0], "a@b");
    assert_string_equal(url.shown, "postgres://a%20b@h1:1,[::1],%2Frun/my%20db");

    assert_true(url_parse(&arena, "postgres://h:5432?password=a@b", &url, &error));
    assert_true(!url.user && !url.password && !url.path);
    assert_string_equal(url.shown, "postgres://h:5432");
    assert_true(url_parse(&arena, "postgres:///db?host=/run", &url, &error));
    assert_int_equal(url.hosts.count, 0);
    arena_free(&arena);
}

TEST(takes_unescaped_passwords_as_typed)
{
    const char *passwords[] = {"p@ss", "p#ss",  "p/ss",    "12/34", "100%",  "%zz%41",  "5%ab",
                               "a?b",  "a?b=c", "a:b@c/d", "@",     "a%00b", "a@b?c=d", "пароль"};
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(passwords); i++) {
        struct error error;
        struct url url;
        const char *text = arena_printf(&arena, "mysql://app:%s@h:1/db?x=y@z", passwords[i]);
        assert_true(url_parse(&arena, text, &url, &error));
        assert_string_equal(url.password, passwords[i]);
        assert_string_equal(url.shown, "mysql://app@h:1/db");
    }
    arena_free(&arena);
}

TEST(takes_a_variable_in_a_url_literally_and_a_whole_url_as_a_url)
{
    setenv("SEAWALL_PASSWORD", "a%41@h/d?x=y&z:#", 1);
    setenv("SEAWALL_URL", "redis://:a%41@h", 1);
    struct config *config =
        load("redis: ${SEAWALL_URL}\norigins:\n  o:\n"
             "    url: postgres://u:${SEAWALL_PASSWORD}@h/d?sslpassword=${SEAWALL_PASSWORD}");
    assert_string_equal(config->origins[0].url.password, "a%41@h/d?x=y&z:#");
    assert_string_equal(config->origins[0].url.option_values.items[0], "a%41@h/d?x=y&z:#");
    assert_string_equal(config->redis.password, "aA");
    config_free(config);
}

TEST(escapes_a_webhooks_password_for_libcurl)
{
    struct config *config = load("alerts: https://u:p@s#s/@h/a?c=%20");
    assert_string_equal(config->alerts.webhook, "https://u:p%40s%23s%2F@h/a?c=%20");
    config_free(config);
}

TEST(reads_every_form_of_redis)
{
    struct config *config = load("redis: ['rediss://u:p@a:1/2?x=y', 'rediss://b:2,c']");
    assert_int_equal(config->redis.hosts.count, 3);
    assert_string_equal(config->redis.hosts.items[2].host, "c");
    assert_string_equal(config->redis.path, "2");
    config_free(config);

    config = load("redis: redis+sentinel://s3cret@a:1,b:2/main/3");
    assert_null(config->redis.user);
    assert_string_equal(config->redis.password, "s3cret");
    assert_string_equal(config->redis.shown, "redis+sentinel://a:1,b:2/main/3");
    config_free(config);

    config = load("redis: cache:6379");
    assert_string_equal(config->redis.shown, "redis://cache:6379");
    config_free(config);

    assert_refused("redis: http://a", 1, "must begin redis://");
    assert_refused("redis: redis://", 1, "no host");
    assert_refused("redis: redis://a/db", 1, "must be a number");
    assert_refused("redis: redis+sentinel://a:1", 1, "master's name");
    assert_refused("redis:\n- redis://:a@a\n- redis://:s3cret@b", 3, "differ only in host");
    assert_refused("redis: []", 1, "empty list");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_a_url_apart),
        cmocka_unit_test(takes_unescaped_passwords_as_typed),
        cmocka_unit_test(takes_a_variable_in_a_url_literally_and_a_whole_url_as_a_url),
        cmocka_unit_test(escapes_a_webhooks_password_for_libcurl),
        cmocka_unit_test(reads_every_form_of_redis),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
