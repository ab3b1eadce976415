/* The cause of a failure, in one line for a person. It never holds a secret. */
#pragma once

#include "base/macro.h"

#include <stdarg.h>
#include <stdbool.h>

struct error {
    char message[512];
};

/* Line breaks become spaces. The arguments may include the error's own message. */
void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_vset(struct error *error, const char *format, va_list arguments);

/* For `return FAIL(error, "...")` in a function that returns whether it succeeded. */
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
