/*
 * The configuration: checked, with defaults filled in, and immutable once loaded. A text option
 * that is not set is NULL, and a duration of `never` or `off` is TIME_NEVER.
 */
#pragma once

#include "base/error.h"
#include "base/moment.h"
#include "base/text.h"

enum {
    CONFIG_MAX_CACHES = 1024,
    CONFIG_MAX_PARAMS = 8,
    CONFIG_MAX_REPLICAS = 32,
    CONFIG_MAX_PATTERN_SIZE = 1024,
};

struct strings {
    const char **items;
    size_t count;
};

struct address {
    const char *host; /* a name, or a numeric address without brackets */
    uint16_t port;
    const char *path; /* a Unix socket instead */
};

struct addresses {
    struct address *items;
    size_t count;
};

/* A URL taken apart and unescaped. Only `shown` may be printed. */
struct url {
    const char *shown;  /* without the password */
    const char *scheme; /* in lower case */
    const char *user, *password;
    struct addresses hosts; /* a port that is not given is 0 */
    /* A server's database or master name, with no leading slash; or a file's absolute path. */
    const char *path;
    struct strings option_names, option_values; /* what follows the `?` */
};

struct urls {
    struct url *items;
    size_t count;
};

/* Paths of PEM files. Any may be NULL; the key may be in the certificate's file. */
struct tls_files {
    const char *authority, *certificate, *key;
};

enum origin_kind {
    ORIGIN_SQLITE,
    ORIGIN_POSTGRES,
    ORIGIN_MYSQL,
    ORIGIN_HTTP,   /* its URL's path is as it was typed, escapes and all */
    ORIGIN_LOADER, /* the callback of a program that uses the library */
};

struct breaker_config {
    bool enabled;
    double failures;
    int64_t min_queries, slow_ms, pause_ms;
};

struct feed_config {
    bool enabled;
    struct url url; /* for the stream: the origin's own, unless `feed` gives one */
    uint64_t id;    /* the same on every node that has this database; 0 without a feed */
    /* Of its invalidations. They follow the commit, so only a replica can still have the old row.
     */
    int64_t window_ms;
};

struct origin_config {
    const char *name;
    int line;
    enum origin_kind kind;
    struct url url;
    struct urls replicas;
    struct strings headers; /* each "name: value"; never to be printed */
    const char *ca_file;
    int64_t connections;
    double rate, fleet_rate; /* a second; 0 for no limit */
    struct breaker_config breaker;
    int64_t timeout_ms;
    int64_t double_delete_ms;
    struct feed_config feed;
};

enum param_type {
    PARAM_UNKNOWN, /* left to the schema; text until that is known */
    PARAM_TEXT,
    PARAM_INT,
    PARAM_UUID,
};

/* One placeholder of a key pattern. */
struct param_config {
    const char *name;
    enum param_type type;
    int64_t min, max;    /* INT64_MIN and INT64_MAX when not set */
    int64_t max_length;  /* in characters; 0 when not set */
    const void *pattern; /* a pcre2_code that the whole value must match */
    const char *pattern_text;
};

/* When a read starts a reload: past this share of the entry's life, or if that is 0, this age. */
struct refresh_config {
    double share;
    int64_t age_ms;
};

enum rows {
    ROWS_ONE,
    ROWS_MANY
};

enum consistency {
    CONSISTENCY_EVENTUAL,
    CONSISTENCY_STRICT
};

struct pin_config {
    struct strings keys;
    bool hot;
};

struct filter_config {
    enum {
        FILTER_AUTO,
        FILTER_ON,
        FILTER_TRUSTED,
        FILTER_OFF
    } mode;
    int64_t capacity; /* 0 when not set */
    double error_rate;
    const char *keys;
    const struct origin_config *origin;
    /*
     * What to scan, or NULL if nothing lists its keys: a copy of the cache with `lists` set. It has
     * the cache's `table`, or `keys` as its `query`, whose columns are the placeholders' values in
     * their order.
     */
    const struct cache_config *source;
};

/* How changes of one table reach a cache: as keys, as arguments of a lookup, or as a clear. */
struct watch_config {
    const char *table;
    struct strings key; /* its column for each placeholder of the cache, or of `lookup` */
    struct strings
        columns; /* if there are any, an update counts only if it changes one, or `key` */
    const char *keys;
    /* `keys` as the `query` of a cache whose placeholders are the table's columns; or NULL. */
    const struct cache_config *lookup;
    bool clear;
};

struct watches {
    struct watch_config *items; /* the cache's own table included; none if no feed serves it */
    size_t count;
    bool is_off;
    uint64_t fingerprint; /* of the cache and these; 0 for none */
};

enum cache_mode {
    MODE_READ_THROUGH,
    MODE_ASIDE
};

struct cache_config {
    const char *name;
    int line;
    enum cache_mode mode;
    const struct origin_config *origin;

    /* The pattern `key` is literals[0], params[0], literals[1], ... literals[param_count]. */
    const char *key;
    struct text literals[CONFIG_MAX_PARAMS + 1];
    struct param_config params[CONFIG_MAX_PARAMS];
    size_t param_count;

    const char *table, *query, *value, *path;
    struct strings columns;
    enum rows rows;
    /* Covers what shapes a value and the database's identity, but no tuning or password. */
    uint64_t fingerprint;

    int64_t ttl_ms;
    double jitter;
    struct refresh_config refresh;
    int64_t absent_ttl_ms;
    int64_t stale_if_error_ms;
    const char *fallback;
    int64_t deadline_ms;
    int64_t max_unconfirmed_ms;
    enum consistency consistency;
    struct filter_config filter;
    struct pin_config pin;
    struct watches watch;
    const struct cache_config *lists; /* of a filter's source: the cache whose keys it lists */
    double rate;
    enum {
        ON_WRITE_ERROR,
        ON_WRITE_INVALIDATE
    } on_write;
    struct strings passthrough; /* the configuration's: globs of keys that are not the cache's */
    bool sensitive;
    int64_t compress_bytes;
    int64_t max_value_bytes;

    /* Of an aside cache. */
    uint16_t aside_index;
    int64_t wait_ms, double_delete_ms;
};

/* A threshold that is off is 0, TIME_NEVER or INT64_MAX, by its type. */
struct alerts_config {
    const char *webhook; /* a secret */
    int64_t window_ms;
    double hit_ratio, origin_rate, redis_memory, fragmentation;
    int64_t latency_ms, redis_latency_ms, bandwidth_bytes;
    bool audit_mismatch, outage;
};

enum log_format {
    LOG_FORMAT_LOGFMT,
    LOG_FORMAT_JSON
};

struct config {
    const char *file; /* for messages */
    struct addresses listen;
    struct addresses http; /* none when it is off */
    bool has_own_http;     /* it is not the default */
    struct addresses probes;
    const char *password;
    struct tls_files tls; /* no certificate: no TLS */
    int64_t memory_bytes;
    int64_t threads;
    int64_t client_memory_bytes;
    double client_rate, audit_rate;
    struct alerts_config alerts;
    enum log_format log_format;

    struct url redis; /* no hosts: the node works alone */
    int64_t redis_timeout_ms;
    struct strings passthrough;
    int64_t passthrough_timeout_ms;
    const char *namespace;
    const char *state_dir;
    bool has_own_state_dir; /* it is not the default */

    struct origin_config *origins;
    size_t origin_count;
    struct cache_config *caches; /* those that read through */
    size_t cache_count;
    struct cache_config *asides; /* they have no origin */
    size_t aside_count;
};

struct config_source {
    const char *file; /* read unless `yaml` is given; relative paths start at its folder */
    const char *yaml;
    /*
     * The program has a loader. Caches that name no origin use it, and if there are no caches, one
     * named `default` takes every key.
     */
    bool has_loader;
};

/* Returns NULL with an error that begins FILE:LINE. */
struct config *config_load(const struct config_source *source, struct error *error);

/* One more owner, on any thread. Each calls config_free. */
struct config *config_retain(struct config *config);
void config_free(struct config *config);
