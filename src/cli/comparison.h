/* What a report says in brief, and how it differs from an earlier one. */
#pragma once

#include "core/key.h"

#include <jansson.h>

/* Adds "summary". `old` may be NULL, and any JSON will do. False for lack of memory. */
bool comparison_summarize(json_t *report, const json_t *old);

/* Adds "comparison", and to each listed key its "before". `router` says what is sensitive now. */
bool comparison_add(json_t *report, const json_t *old, const struct key_router *router);
