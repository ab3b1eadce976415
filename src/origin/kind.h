/* What a kind of origin provides. Each is one row of the table in origin.c. */
#pragma once

#include "origin/origin.h"

struct origin {
    const struct origin_kind_functions *kind;
    const void *variant; /* from the table's row, such as a SQL driver */
    const struct config *config;
    const struct origin_config *own;
    struct origin_loader loader;
    struct log log;
    void *state; /* the kind's */
    _Atomic bool is_down;
};

struct origin_connection {
    struct origin *origin;
    void *state; /* the kind's; NULL until it first sets it */
    struct replica_links *replicas;
};

/* As their namesakes in origin.h. All but `load` may be NULL. */
struct origin_kind_functions {
    bool (*create)(struct origin *origin, struct error *error);
    void (*interrupt)(struct origin *origin);
    void (*destroy)(struct origin *origin); /* also after `create` has failed */
    void (*load)(struct origin_connection *connection, struct batch *batch);
    void (*close)(struct origin_connection *connection);
    /* For origin_inspect: reaches the origin and tries its caches. */
    void (*inspect)(struct origin_connection *connection, const struct log *findings);
};

extern const struct origin_kind_functions http_kind, loader_kind, sql_kind;

/* Describes a batch's cache, at an origin with no schema, as it is configured. */
void origin_describe_plainly(struct batch *batch, size_t max_keys);

/* Takes a key apart. If it is not valid for `types`, settles its load and returns false. */
struct key_params;
bool origin_admit(const struct cache_config *cache, const enum param_type *types, struct load *load,
                  struct key_params *params);

/* Gives a load a status that has a cause. */
void origin_refuse(struct load *load, enum load_status status, const char *format, ...)
    PRINTF_LIKE(3);
