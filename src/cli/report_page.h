/* The page that `seawall report` writes. It carries its own data, for a later one to compare. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>

enum {
    REPORT_FORMAT = 1
};

bool report_page_save(const json_t *report, const char *path, struct error *error);

/* Reads the data back from a page, or from what --json printed. */
json_t *report_page_load(const char *path, struct error *error);
