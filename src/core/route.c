/* Takes each request to its cache. */
#include "core/answer.h"
#include "core/invalidate.h"
#include "core/join.h"
#include "core/node.h"

struct cache *core_cache_named(const struct core *core, struct text name)
{
    CORE_EACH_CACHE(cache, core) {
        if (text_equal(name, text_of(cache->config->name)))
            return cache;
    }
    return NULL;
}

enum answer_status core_name_key(struct core *core, struct text key, struct cache **cache,
                                 struct name *name, struct error *error)
{
    struct key_params params;
    const struct cache_config *config = key_route(core->catalog->router, key, &params);
    *cache = config ? core->caches[config - core->config->caches] : NULL;
    if (!config) {
        error_set(error, "the key fits the pattern of no cache that has an origin");
        return ANSWER_NO_CACHE;
    }
    if (key.size > KEY_MAX_SIZE) {
        error_set(error, "a key has at most %d bytes, not %zu", KEY_MAX_SIZE, key.size);
        return ANSWER_INVALID_KEY;
    }
    if (!key_validate(config, (*cache)->types, &params, error))
        return ANSWER_INVALID_KEY;
    struct text folded = key_fold(config, key, &params, &core->folded);
    if (core->folded.failed) {
        error_set(error, "out of memory");
        return ANSWER_OVERLOADED;
    }
    uint64_t hash = core_hash(core, key);
    *name =
        (struct name){key, folded, hash, folded.data == key.data ? hash : core_hash(core, folded)};
    return ANSWER_OK;
}

static void tell_fleet(struct cache *cache, struct text name, struct request *request)
{
    if (cache->core->in_fleet)
        outbox_add(cache, request->kind == REQUEST_CLEAR, name, request);
    else
        answer_give(request, (struct answer){0}, NULL);
}

static void submit_clear(struct core *core, struct request *request)
{
    struct cache *cache = core_cache_named(core, request->key);
    if (!cache) {
        struct error error;
        error_set(&error, "no cache is named '%s'", TEXT_SHOW(request->key));
        answer_failure(NULL, request, ANSWER_NO_CACHE, error.message);
        return;
    }
    cache->metrics.clears++;
    invalidate_cache(cache, cache->config->origin->double_delete_ms, CAUSE_CLEAR);
    tell_fleet(cache, request->key, request);
}

static void submit_key(struct core *core, struct request *request)
{
    struct name name;
    struct cache *cache;
    struct error error;
    enum answer_status status = core_name_key(core, request->key, &cache, &name, &error);
    if (status == ANSWER_INVALID_KEY && request->kind == REQUEST_READ)
        symptom_note_absence(cache, request->key, core_hash(core, request->key));
    if (status != ANSWER_OK) {
        answer_failure(cache, request, status, error.message);
    } else if (request->kind == REQUEST_EXPLAIN) {
        explain_key(cache, &name, request);
    } else if (request->kind != REQUEST_INVALIDATE) {
        join_read(cache, &name, request);
    } else {
        cache->metrics.invalidations++;
        invalidate_key(core, name.folded, cache->config->origin->double_delete_ms, CAUSE_DELETE);
        tell_fleet(cache, name.folded, request);
    }
}

void core_route(struct core *core, struct request *request)
{
    request->flight = NULL;
    if (request->kind == REQUEST_CLEAR)
        submit_clear(core, request);
    else
        submit_key(core, request);
}
