#include "redis/settings.h"

#include "base/buffer.h"
#include "net/tls.h"

#include <stdlib.h>

enum {
    REDIS_PORT = 6379,
    SENTINEL_PORT = 26379,
    CONNECT_TIMEOUT_MS = 1000, /* connecting takes several round trips, and nobody waits for it */
};

static bool read_options(struct redis_settings *settings, const struct url *url, bool secure,
                         struct tls_files *files, struct error *error)
{
    bool sentinel = settings->service;
    const struct {
        const char *name, **value;
        bool applies;
        const char *scheme;
    } options[] = {
        {"cacert", &files->authority, secure, "rediss"},
        {"cert", &files->certificate, secure, "rediss"},
        {"key", &files->key, secure, "rediss"},
        {"sni", &settings->tls_name, secure, "rediss"},
        {"sentinel_user", &settings->sentinel_credentials.user, sentinel, "redis+sentinel"},
        {"sentinel_password", &settings->sentinel_credentials.password, sentinel, "redis+sentinel"},
    };
    for (size_t i = 0; i < url->option_names.count; i++) {
        struct text name = text_of(url->option_names.items[i]);
        size_t at = 0;
        while (at < COUNT_OF(options) && !text_is(name, options[at].name))
            at++;
        if (at == COUNT_OF(options))
            return FAIL(error,
                        "unknown option '%s' in the URL; there are cacert, cert, key, sni, "
                        "sentinel_user and sentinel_password",
                        TEXT_SHOW(name));
        if (!options[at].applies)
            return FAIL(error, "the option '%s' needs a %s:// URL", options[at].name,
                        options[at].scheme);
        if (*url->option_values.items[i])
            *options[at].value = url->option_values.items[i];
    }
    return true;
}

/* The configuration has checked that the path is DATABASE, or with Sentinel NAME/DATABASE. */
static bool read_path(struct redis_settings *settings, const char *path, bool sentinel,
                      struct error *error)
{
    if (sentinel) {
        size_t size = strcspn(path, "/");
        if (!(settings->service = strndup(path, size)))
            return FAIL(error, "out of memory");
        path += size + (path[size] == '/');
    }
    settings->database = strtol(path, NULL, 10);
    return true;
}

static bool read_seeds(struct redis_settings *settings, const struct addresses *hosts,
                       struct error *error)
{
    if (!(settings->seeds = calloc(hosts->count, sizeof *settings->seeds)))
        return FAIL(error, "out of memory");
    for (size_t i = 0; i < hosts->count; i++) {
        const struct address *host = &hosts->items[i];
        int port = host->port ? host->port : settings->service ? SENTINEL_PORT : REDIS_PORT;
        if (!host->host || !endpoint_set(&settings->seeds[i], text_of(host->host), port))
            return FAIL(error, "each host in the URL must be a name of 1 to 255 bytes");
    }
    settings->seed_count = hosts->count;
    return true;
}

/* Relative paths start at the configuration's folder. */
static bool start_tls(struct redis_settings *settings, struct tls_files files,
                      const char *config_file, struct error *error)
{
    const char *slash = config_file ? strrchr(config_file, '/') : NULL;
    const char **paths[] = {&files.authority, &files.certificate, &files.key};
    struct buffer joined[COUNT_OF(paths)] = {0};
    bool failed = false;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!slash || !*paths[i] || **paths[i] == '/')
            continue;
        buffer_printf(&joined[i], "%.*s/%s", (int)(slash - config_file), config_file, *paths[i]);
        failed |= !(*paths[i] = buffer_string(&joined[i]));
    }
    if (failed)
        error_set(error, "out of memory");
    else
        settings->tls = tls_create_client(&files, error);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        buffer_free(&joined[i]);
    return settings->tls;
}

bool redis_settings_init(struct redis_settings *settings, const struct config *config,
                         struct error *error)
{
    const struct url *url = &config->redis;
    *settings = (struct redis_settings){
        .credentials = {url->user, url->password},
        .timeout_ms = config->redis_timeout_ms,
        .connect_timeout_ms = MAX(config->redis_timeout_ms, CONNECT_TIMEOUT_MS),
    };
    bool secure = strstr(url->scheme, "rediss"), sentinel = strstr(url->scheme, "+sentinel");
    struct tls_files files = {0};
    if (read_path(settings, url->path ? url->path : "", sentinel, error) &&
        read_seeds(settings, &url->hosts, error) &&
        read_options(settings, url, secure, &files, error) &&
        (!secure || start_tls(settings, files, config->file, error)))
        return true;
    return FAIL(error, "redis: %s", error->message);
}

void redis_settings_free(struct redis_settings *settings)
{
    free(settings->seeds);
    free(settings->service);
    tls_destroy(settings->tls);
}
