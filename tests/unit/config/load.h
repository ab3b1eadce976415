/* Loads configurations from text, for tests. */
#pragma once

#include "config/config.h"
#include "unit/test.h"

/* An origin, and the start of `caches`, on lines 1 and 2. */
#define SHOP "origins: {shop: {url: 'sqlite:shop.db'}}\ncaches:\n"

static inline struct config *load_source(struct config_source source)
{
    struct error error;
    struct config *config = config_load(&source, &error);
    if (!config)
        fail_msg("%s", error.message);
    return config;
}

static inline struct config *load(const char *yaml)
{
    return load_source((struct config_source){.file = "/tmp/test.yaml", .yaml = yaml});
}

/* Every secret in the tests has "s3cr" in it. */
static inline void assert_refused(const char *yaml, int line, const char *cause)
{
    struct error error, place;
    struct config *config = config_load(&(struct config_source){"test.yaml", yaml, false}, &error);
    if (config)
        fail_msg("accepted: %s", yaml);
    error_set(&place, "test.yaml:%d:", line);
    if (strstr(error.message, place.message) != error.message || !strstr(error.message, cause) ||
        strstr(error.message, "s3cr"))
        fail_msg("for\n%s\nexpected %s ... %s, but got: %s", yaml, place.message, cause,
                 error.message);
}
