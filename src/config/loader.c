#include "config/loader.h"

#include <stdarg.h>
#include <stdio.h>

void loader_report(struct loader *loader, int line, const char *format, ...)
{
    struct error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.message, sizeof cause.message, format, arguments);
    va_end(arguments);
    error_set(loader->error, "%s:%d: %s", loader->config->file, line, cause.message);
}
