/* What every unit test includes: cmocka, after the headers that it needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Compares a struct text with a C string. */
#define assert_text(actual, expected)                              \
    do {                                                           \
        struct text actual_ = (actual);                            \
        assert_int_equal(actual_.size, strlen(expected));          \
        assert_memory_equal(actual_.data, expected, actual_.size); \
    } while (0)
