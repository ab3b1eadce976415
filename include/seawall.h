/*
 * libseawall: a read-through cache that keeps its origin standing and never keeps a stale load.
 *
 *     sw_instance *cache;
 *     sw_error error;
 *     if (sw_open(&(sw_options){.config_file = "seawall.yaml"}, &cache, &error) != SW_OK)
 *         return fprintf(stderr, "%s\n", error.message);
 *
 *     sw_value value = {0};
 *     if (sw_get(cache, "product:42", 10, &value, &error) == SW_OK)
 *         puts(value.data);
 *     sw_value_free(&value);
 *     sw_close(cache);
 *
 * Any number of threads may call an instance at once, and a process may have many instances. An
 * instance runs threads of its own, which block all signals; so open it after fork(), not before.
 * Wherever a function takes an sw_error, that may be NULL.
 */
#ifndef SEAWALL_H
#define SEAWALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SW_API __attribute__((visibility("default")))

typedef enum {
    SW_OK,
    SW_ABSENT,       /* there is no such row; never said for a failure */
    SW_INVALID_KEY,  /* the key belongs to no cache, or fails its cache's validation */
    SW_OVERLOADED,   /* a limit refused the request, or memory ran out */
    SW_UNAVAILABLE,  /* the origin failed, or the cache's deadline passed */
    SW_CANNOT_START, /* from sw_open: a bad configuration, or no resources */
} sw_status;

/* The cause of a status other than SW_OK and SW_ABSENT. */
typedef struct {
    char message[512];
} sw_error;

SW_API const char *sw_version(void);
SW_API const char *sw_status_name(sw_status status);

/* ---- Loaders ---- */

/* One key that a loader is asked for. It is valid until the loader returns. */
typedef struct sw_load sw_load;

/* The key, with a NUL after it. `size` may be NULL. */
SW_API const char *sw_load_key(const sw_load *load, size_t *size);

/*
 * A loader ends each load with one of these, which copy what they are given. A load that gets none
 * has failed. A failure is never kept.
 */
SW_API void sw_load_found(sw_load *load, const void *value, size_t size);
SW_API void sw_load_absent(sw_load *load);
SW_API void sw_load_failed(sw_load *load, const char *cause);

/* ---- Instances ---- */

typedef struct sw_instance sw_instance;

typedef enum {
    SW_LOG_INFO,
    SW_LOG_WARNING,
    SW_LOG_ERROR
} sw_log_level;

/* Set the fields that you need, and leave the others zero. */
typedef struct {
    /*
     * The configuration, as the daemon takes it: a file, or the YAML itself. With a loader both may
     * be NULL, and one cache named `default` then takes every key.
     */
    const char *config_file;
    const char *config_yaml;

    /*
     * The origin of every cache that names none: one key a call, or keys of one cache in batches.
     * It runs on the instance's threads, several calls at once. It may read other keys from the
     * instance; reading one that it is loading gives SW_UNAVAILABLE.
     */
    void (*load)(void *context, sw_load *load);
    void (*load_many)(void *context, sw_load *const *loads, size_t count);

    /* Messages for the operator. It may run on any thread, and must not call the instance. */
    void (*log)(void *context, sw_log_level level, const char *message);

    void *context;
} sw_options;

/* Succeeds even while Redis or an origin is down. */
SW_API sw_status sw_open(const sw_options *options, sw_instance **instance, sw_error *error);

/* Delivers invalidations and waits for running loaders. No other call may be in progress. */
SW_API void sw_close(sw_instance *instance);

/* ---- Reading ---- */

typedef enum {
    SW_FROM_MEMORY,
    SW_FROM_REDIS,
    SW_FROM_ORIGIN,
    SW_FROM_FALLBACK,
    SW_FROM_FILTER
} sw_source;

/*
 * The result of a read, in memory that you own. Start with all zeros, pass it to any number of
 * reads (so that hits allocate nothing), and end with sw_value_free.
 */
typedef struct {
    sw_status status;
    char *data; /* with SW_OK, the value and a NUL */
    size_t size;
    sw_source source;
    bool stale;      /* past its life or unconfirmed, and served because the origin fails */
    int64_t age_ms;  /* since its load began, rounded up by as much as 20 ms */
    size_t capacity; /* of `data`; the library's */
} sw_value;

SW_API void sw_value_free(sw_value *value);

/* Reads through. A hit takes no lock; a miss blocks, for the cache's `deadline` at most. */
SW_API sw_status sw_get(sw_instance *instance, const char *key, size_t key_size, sw_value *value,
                        sw_error *error);

typedef struct {
    const char *data;
    size_t size;
} sw_key;

/*
 * Reads keys[i] into values[i]; misses are loaded together. Each value has its own status. Returns
 * SW_OK if each is SW_OK or SW_ABSENT, and otherwise the first failure.
 */
SW_API sw_status sw_get_many(sw_instance *instance, const sw_key *keys, size_t count,
                             sw_value *values, sw_error *error);

/* ---- Invalidating ---- */

/*
 * Call it after the commit that changes, deletes or inserts the row. Once it has returned SW_OK, no
 * read that begins later gets an older value.
 */
SW_API sw_status sw_invalidate(sw_instance *instance, const char *key, size_t key_size,
                               sw_error *error);

/* Invalidates every key of the named cache, in constant time. */
SW_API sw_status sw_clear(sw_instance *instance, const char *cache, sw_error *error);

#ifdef __cplusplus
}
#endif

#endif
