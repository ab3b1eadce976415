/* The drill's results as a table, as JSON and as a page. */
#pragma once

#include "base/error.h"
#include "cli/drill/scenario.h"

#include <jansson.h>

/* A part of the table on standard output. The first has the heading. */
void results_print(const struct result *result, bool is_first);

/* NULL when memory runs out. */
json_t *results_json(const struct result *results, size_t count);

bool results_save_page(const struct result *results, size_t count, const char *path,
                       struct error *error);
