/*
 * The contract of core/shared.h, as tests that any executor must pass. Link these files with one
 * implementation of executor.h. Time may be real, so nothing here depends on being quick: what must
 * not run out lasts LONG_MS, and what must is waited for.
 */
#pragma once

#include "contract/executor.h"
#include "unit/test.h"

enum {
    BRIEF_MS = 20,
    LONG_MS = 600000,
    SLACK_MS = 60000, /* longer than any test takes */
};

#define CONTRACT(name)                                \
    static void name##_on(struct executor *executor); \
    static void name(void **state)                    \
    {                                                 \
        name##_on(*state);                            \
    }                                                 \
    static void name##_on(struct executor *executor)

#define CONTRACT_TEST(name) cmocka_unit_test_setup(name, contract_empty)

/* What is left of something that was to last `full_ms`. */
#define assert_nearly_all(left_ms, full_ms) assert_in_range(left_ms, (full_ms)-SLACK_MS, full_ms)

int contract_open(void **state);
int contract_empty(void **state);
int contract_close(void **state);

enum shared_status contract_run(struct executor *executor, struct shared_op *op,
                                enum shared_kind kind);

/* Each returns how many tests failed. */
int contract_test_entries(void);
int contract_test_feed(void);
int contract_test_log(void);
