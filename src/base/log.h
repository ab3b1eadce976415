/* Where messages for the operator go. The sink may be called from any thread and must not block. */
#pragma once

#include "base/macro.h"

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR
};

struct log {
    void (*sink)(void *context, enum log_level level, const char *line); /* NULL discards */
    void *context;
};

/* Log changes of state, not each request. The message is kept to one line. */
void log_write(const struct log *log, enum log_level level, const char *format, ...) PRINTF_LIKE(3);
