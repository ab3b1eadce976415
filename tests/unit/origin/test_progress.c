#include "origin/replica/progress.h"
#include "unit/test.h"

static bool holds(const char *a, bool (*relation)(const struct progress *, const struct progress *),
                  const char *b)
{
    struct progress first = {0}, second = {0};
    assert_true(progress_parse(&first, text_of(a)) && progress_parse(&second, text_of(b)));
    bool result = relation(&first, &second);
    progress_free(&first);
    progress_free(&second);
    return result;
}

TEST(a_counter_covers_only_its_own_source)
{
    assert_true(holds("0-1-10,2-1-5", progress_covers, "2-1-5,0-1-9"));
    assert_false(holds("0-1-10", progress_covers, "0-1-11"));
    assert_false(holds("0-1-10", progress_covers, "0-1-9,2-1-1"));
    assert_false(holds("0-2-10", progress_covers, "0-1-9"));
}

TEST(a_gtid_set_with_a_gap_or_another_tag_does_not_cover)
{
    assert_true(holds("a-a:1-9:blue:1-2,\nb-b:4", progress_covers, "a-a:1-5:7:blue:2,\nb-b:4"));
    assert_false(holds("a-a:1-5:7-9", progress_covers, "a-a:1-7"));
    assert_false(holds("a-a:1-9:red:1-2", progress_covers, "a-a:1-9:blue:1"));
}

TEST(an_empty_position_is_related_to_none)
{
    assert_true(holds("a-a:1", progress_is_related, "b-b:1,a-a:5-9"));
    assert_false(holds("a-a:1", progress_is_related, "b-b:1"));
    assert_false(holds("a-a:1", progress_is_related, ""));
    assert_false(holds("", progress_is_related, ""));
}

TEST(only_a_counter_can_be_ahead)
{
    assert_true(holds("0-1-11", progress_is_ahead, "0-1-10"));
    assert_false(holds("0-1-10", progress_is_ahead, "0-1-10"));
    assert_false(holds("a-a:1-11", progress_is_ahead, "a-a:1-10"));
}

TEST(other_text_is_refused)
{
    const char *const texts[] = {"7", "0-1-", "0-1-x", "a:5-1", "0-1-99999999999999999999"};
    struct progress progress = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(progress_parse(&progress, text_of(texts[i])));
    progress_free(&progress);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_covers_only_its_own_source),
        cmocka_unit_test(a_gtid_set_with_a_gap_or_another_tag_does_not_cover),
        cmocka_unit_test(an_empty_position_is_related_to_none),
        cmocka_unit_test(only_a_counter_can_be_ahead),
        cmocka_unit_test(other_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
