#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *error, const char *format, ...)
{
    struct error made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);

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
