#include "base/error.h"

#include <stdio.h>

void error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, format, arguments);
    va_end(arguments);
}

void error_vset(struct error *error, const char *format, va_list arguments)
{
    struct error made;
    vsnprintf(made.message, sizeof made.message, format, arguments);

    char *end = made.message;
    for (char *at = made.message; *at; at++) {
        if ((unsigned char)*at <= ' ')
            *at = ' ';
        else
            end = at + 1;
    }
    *end = '\0';
    *error = made;
}
