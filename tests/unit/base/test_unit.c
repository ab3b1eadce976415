#include "base/macro.h"
#include "base/unit.h"
#include "unit/test.h"

TEST(reads_quantities_exactly)
{
    static const struct {
        enum unit unit;
        const char *text;
        double amount;
    } cases[] = {
        {UNIT_DURATION, "250ms", 250},     {UNIT_DURATION, "1.1s", 1100},
        {UNIT_DURATION, ".5 Hours", 18e5}, {UNIT_DURATION, "1h 30m", 54e5},
        {UNIT_DURATION, "10M", 6e5},       {UNIT_DURATION, "30d", 2592e6},
        {UNIT_SIZE, "10M", 10 << 20},      {UNIT_SIZE, "10\u00a0mb", 10 << 20},
        {UNIT_SIZE, "1.5GiB", 3 << 29},    {UNIT_SIZE, "1_000B", 1000},
        {UNIT_RATE, "500/s", 500},         {UNIT_RATE, "30 / min", 0.5},
        {UNIT_SHARE, "12.5 %", 0.125},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double amount;
        if (!unit_parse(cases[i].unit, cases[i].text, &amount) || amount != cases[i].amount)
            fail_msg("misread %s", cases[i].text);
    }
}

TEST(refuses_what_has_no_unit_or_two_readings)
{
    const char *texts[] = {"",    "10", "s",      "1,5s", "1,024KB", "1e3s",       "1h30",
                           "-1s", "5/", "1MB2KB", "nan%", "1..2s",   "5 weeks ago"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        for (enum unit unit = UNIT_DURATION; unit <= UNIT_SHARE; unit++)
            if (unit_parse(unit, texts[i], &(double){0}))
                fail_msg("accepted %s", texts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_quantities_exactly),
        cmocka_unit_test(refuses_what_has_no_unit_or_two_readings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
