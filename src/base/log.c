#include "base/log.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void log_write(const struct log *log, enum log_level level, const char *format, ...)
{
    if (!log->sink)
        return;
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.message, sizeof line.message, format, arguments);
    va_end(arguments);
    error_set(&line, "%s", line.message);
    log->sink(log->context, level, line.message);
}
