#include "base/macro.h"
#include "feed/binlog/statement.h"
#include "unit/test.h"

TEST(the_first_words_decide_whatever_comments_surround_them)
{
    static const struct {
        const char *sql;
        enum statement_kind kind;
    } cases[] = {
        {"/* COMMIT */ update t set a = 1", STATEMENT_WRITE},
        {"-- BEGIN\r\n#FLUSH\n\tTruncate t", STATEMENT_TRUNCATE},
        {"/*!40000 ALTER TABLE t DISABLE KEYS */", STATEMENT_ALTER},
        {"DROP /*!40005 TEMPORARY */ TABLE t", STATEMENT_HARMLESS},
        {"/*M!100100 DROP*/ /* x */ SCHEMA shop", STATEMENT_DROP_DATABASE},
        {"ROLLBACK TO `s`", STATEMENT_HARMLESS},
        {"ROLLBACK", STATEMENT_END},
        {"CREATE TABLE t (selected INT)", STATEMENT_CREATE},
        {"CREATE OR REPLACE TABLE t (a INT)", STATEMENT_ALTER},
        {"CREATE TEMPORARY TABLE t SELECT f()", STATEMENT_UNKNOWN},
        {"SET STATEMENT a=1 FOR ALTER TABLE t FORCE", STATEMENT_UNKNOWN},
        {"INSERT INTO mysql.rds_heartbeat2(id) VALUES (1)", STATEMENT_HARMLESS},
        {"BEGINNING", STATEMENT_UNKNOWN},
        {"/* COMMIT", STATEMENT_UNKNOWN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (statement_classify(text_of(cases[i].sql), &(struct text){0}) != cases[i].kind)
            fail_msg("%s", cases[i].sql);
}

TEST(a_name_is_mentioned_as_a_whole_word_or_when_that_cannot_be_told)
{
    assert_true(statement_mentions(TEXT("a.`PRODUCT`"), "product"));
    assert_true(statement_mentions(TEXT("/*!50000product*/"), "product"));
    assert_false(statement_mentions(TEXT("product2, by_product, products"), "product"));
    assert_true(statement_mentions(TEXT("caf\xe9"), "café"));
    assert_false(statement_mentions(TEXT("cafe"), "café"));
    assert_true(statement_mentions(TEXT("`a``b`"), "a`b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_words_decide_whatever_comments_surround_them),
        cmocka_unit_test(a_name_is_mentioned_as_a_whole_word_or_when_that_cannot_be_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
