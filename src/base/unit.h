/* Quantities as people type them: `1.5s`, `1h 30m`, `10 MB`, `500/s`, `80%`. Any locale. */
#pragma once

#include "base/text.h"

enum unit {
    UNIT_DURATION, /* in milliseconds */
    UNIT_SIZE,     /* in bytes; a KB is 1024 */
    UNIT_RATE,     /* a second */
    UNIT_SHARE,    /* 100% is 1 */
};

/* Fails for a number without its unit. */
bool unit_parse(enum unit unit, const char *text, double *amount);
