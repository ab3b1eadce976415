/* What the `redis` URL says about how to connect. Immutable, so any threads may share it. */
#pragma once

#include "config/config.h"
#include "net/dial.h"

struct credentials {
    const char *user, *password; /* either may be NULL */
};

struct redis_settings {
    struct endpoint *seeds; /* the Sentinels, if there is a `service` */
    size_t seed_count;
    char *service; /* the primary's name at the Sentinels */
    int64_t database;
    struct credentials credentials, sentinel_credentials;
    struct tls *tls;
    const char *tls_name; /* what every certificate must be for, instead of its server's host */
    int64_t timeout_ms, connect_timeout_ms;
};

/* Borrows from `config`. Free the settings even if this fails. */
bool redis_settings_init(struct redis_settings *settings, const struct config *config,
                         struct error *error);
void redis_settings_free(struct redis_settings *settings);
