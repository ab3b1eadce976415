/* Names the last minute's incidents. Pure functions of the history and the configuration. */
#pragma once

#include "config/config.h"
#include "insight/history.h"

#include <jansson.h>

/* A list of findings, in the shape that reports.h gives. */
struct findings {
    json_t *list; /* NULL once memory has run out */
};

struct finding {
    const char *kind;
    const struct series *subject; /* or NULL */
    const char *evidence, *remedy;
};

/* Returns the finding's object, which the list owns; or NULL. */
json_t *findings_add(struct findings *findings, struct finding finding);

/* A string that lasts until the end of the enclosing block. */
const char *finding_phrase(struct error *room, const char *format, ...) PRINTF_LIKE(2);
#define PHRASE(...) finding_phrase(&(struct error){""}, __VA_ARGS__)

void diagnose(const struct history *history, const struct config *config,
              struct findings *incidents);

/* ---- Its parts ---- */

void diagnose_cache(const struct history *history, const struct series *series,
                    const struct cache_config *config, struct findings *incidents);

/* What a server occupies for each byte that it uses; 1 while the waste is too small to matter. */
double diagnosis_fragmentation(const struct redis_metrics *redis);
