#include "config/change.h"

#include "config/address.h"

static bool same_string(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_strings(struct strings a, struct strings b)
{
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++)
        same = same_string(a.items[i], b.items[i]);
    return same;
}

static bool same_addresses(struct addresses a, struct addresses b)
{
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++)
        same = address_equal(&a.items[i], &b.items[i]);
    return same;
}

static bool same_url(const struct url *a, const struct url *b)
{
    return same_string(a->scheme, b->scheme) && same_string(a->user, b->user) &&
           same_string(a->password, b->password) && same_addresses(a->hosts, b->hosts) &&
           same_string(a->path, b->path) && same_strings(a->option_names, b->option_names) &&
           same_strings(a->option_values, b->option_values);
}

bool change_is_allowed(const struct config *running, const struct config *next, struct error *error)
{
    const struct {
        const char *name;
        bool is_same;
    } fixed[] = {
        {"listen", same_addresses(running->listen, next->listen)},
        {"http", same_addresses(running->http, next->http)},
        {"probes", same_addresses(running->probes, next->probes)},
        {"memory", running->memory_bytes == next->memory_bytes},
        {"log_format", running->log_format == next->log_format},
        {"threads", running->threads == next->threads},
        {"redis", same_url(&running->redis, &next->redis)},
        {"redis_timeout", running->redis_timeout_ms == next->redis_timeout_ms},
        {"namespace", same_string(running->namespace, next->namespace)},
        {"state_dir", same_string(running->state_dir, next->state_dir)},
    };
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (!fixed[i].is_same)
            return FAIL(error, "%s: a change of %s needs a restart", next->file, fixed[i].name);
    }
    return true;
}

static bool keeps_keys(const struct param_config *running, const struct param_config *next)
{
    return next->min <= running->min && next->max >= running->max &&
           next->max_length == running->max_length &&
           same_string(next->pattern_text, running->pattern_text);
}

static bool keeps_filter(const struct filter_config *running, const struct filter_config *next)
{
    return running->mode == next->mode && running->capacity == next->capacity &&
           running->error_rate == next->error_rate && same_string(running->keys, next->keys) &&
           (!running->source ||
            same_string(running->source->origin->name, next->source->origin->name));
}

bool change_keeps_cache(const struct cache_config *running, const struct cache_config *next)
{
    bool keeps = same_string(running->name, next->name) &&
                 same_string(running->origin->name, next->origin->name) &&
                 running->fingerprint == next->fingerprint &&
                 running->watch.fingerprint == next->watch.fingerprint &&
                 running->consistency == next->consistency && running->ttl_ms <= next->ttl_ms &&
                 running->absent_ttl_ms <= next->absent_ttl_ms &&
                 running->stale_if_error_ms >= next->stale_if_error_ms &&
                 running->max_value_bytes <= next->max_value_bytes &&
                 same_strings(running->passthrough, next->passthrough) &&
                 keeps_filter(&running->filter, &next->filter);
    for (size_t i = 0; keeps && i < running->param_count; i++)
        keeps = keeps_keys(&running->params[i], &next->params[i]);
    return keeps;
}

static size_t count_fed(const struct config *config, const struct origin_config *origin,
                        uint64_t *sum)
{
    size_t count = 0;
    for (size_t i = 0; i < config->cache_count; i++) {
        if (config->caches[i].origin == origin && config->caches[i].watch.count) {
            *sum +=
                config->caches[i].watch.fingerprint ^
                ((uint64_t)config->caches[i].max_unconfirmed_ms << 1 | config->caches[i].sensitive);
            count++;
        }
    }
    return count;
}

bool change_keeps_feed(const struct config *running, const struct origin_config *origin,
                       const struct config *next)
{
    for (size_t i = 0; i < next->origin_count; i++) {
        const struct origin_config *other = &next->origins[i];
        uint64_t sum = 0, next_sum = 0;
        if (other->feed.id == origin->feed.id)
            return same_string(other->name, origin->name) && same_url(&other->url, &origin->url) &&
                   same_url(&other->feed.url, &origin->feed.url) &&
                   other->timeout_ms == origin->timeout_ms &&
                   other->feed.window_ms == origin->feed.window_ms &&
                   count_fed(running, origin, &sum) == count_fed(next, other, &next_sum) &&
                   sum == next_sum;
    }
    return false;
}

bool change_keeps_copies(const struct config *running, const struct config *next)
{
    bool keeps = running->aside_count == next->aside_count &&
                 running->cache_count == next->cache_count &&
                 same_strings(running->passthrough, next->passthrough);
    for (size_t i = 0; keeps && i < next->cache_count; i++)
        keeps = same_string(running->caches[i].key, next->caches[i].key);
    for (size_t i = 0; keeps && i < next->aside_count; i++) {
        const struct cache_config *a = &running->asides[i], *b = &next->asides[i];
        keeps = same_string(a->key, b->key) && a->ttl_ms <= b->ttl_ms &&
                a->max_unconfirmed_ms <= b->max_unconfirmed_ms && (a->wait_ms || !b->wait_ms);
    }
    return keeps;
}
