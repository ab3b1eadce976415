/* The library's reads and invalidations. They run on the user's threads. */
#include "base/clock.h"
#include "engine/library.h"

#include <semaphore.h>
#include <stdlib.h>

enum {
    RUN_KEYS = 32,     /* that are prefetched together */
    WINDOW_KEYS = 4096 /* that wait together, so that no call can fill the engine's queues alone */
};

/* Requests that one thread waits for together. */
struct party {
    size_t open; /* changed under the engine's lock */
    sem_t finished;
};

struct call {
    struct request request;
    struct party *party;
    sw_value *value;
};

static void call_done(struct request *request)
{
    struct party *party = CONTAINER_OF(request, struct call, request)->party;
    if (--party->open == 0)
        sem_post(&party->finished);
}

static void make_calls(sw_instance *instance, struct call *calls, size_t count)
{
    struct party party = {.open = count};
    struct list requests;
    list_init(&requests);
    sem_init(&party.finished, 0, 0);
    for (struct call *call = calls; call < calls + count; call++) {
        call->party = &party;
        call->request.done = call_done;
        list_append(&requests, &call->request.link);
    }
    engine_submit(instance->engine, &requests);
    engine_flush(instance->engine);
    while (sem_wait(&party.finished) != 0)
        continue;
    sem_destroy(&party.finished);
}

static sw_status status_of(const struct answer *answer, sw_error *error)
{
    switch (answer->status) {
    case ANSWER_OK:
        return SW_OK;
    case ANSWER_ABSENT:
        return SW_ABSENT;
    case ANSWER_OVERLOADED:
        return library_fail(error, SW_OVERLOADED, answer->value);
    case ANSWER_UNAVAILABLE:
        return library_fail(error, SW_UNAVAILABLE, answer->value);
    default:
        return library_fail(error, SW_INVALID_KEY, answer->value);
    }
}

/* ---- Values ---- */

_Static_assert(SW_FROM_REDIS == (int)SOURCE_REDIS && SW_FROM_ORIGIN == (int)SOURCE_ORIGIN &&
                   SW_FROM_FALLBACK == (int)SOURCE_FALLBACK && SW_FROM_FILTER == (int)SOURCE_FILTER,
               "sources are cast");

static const struct answer no_memory = {.status = ANSWER_OVERLOADED,
                                        .value = {"out of memory", 13}};

static bool grow(sw_value *value, size_t size)
{
    size_t capacity = MAX(size + size / 4 + 1, 256);
    char *data = malloc(capacity);
    if (!data)
        return false;
    free(value->data);
    value->data = data;
    value->capacity = capacity;
    return true;
}

static sw_status take_nothing(sw_value *value, struct answer answer, sw_error *error)
{
    value->size = 0;
    if (value->data)
        value->data[0] = '\0';
    return value->status = status_of(&answer, error);
}

/* No call is given the answer's address, so that a hit can keep it in registers. */
static ALWAYS_INLINE sw_status take(sw_value *value, const struct answer *answer, sw_error *error)
{
    value->source = (sw_source)answer->source;
    value->stale = answer->stale;
    value->age_ms = answer->age_ms;
    if (answer->status != ANSWER_OK)
        return take_nothing(
            value, (struct answer){.status = answer->status, .value = answer->value}, error);
    if (answer->value.size >= value->capacity && !grow(value, answer->value.size))
        return take_nothing(value, no_memory, error);
    value->size = answer->value.size;
    value->data[value->size] = '\0';
    memcpy(value->data, answer->value.data, answer->value.size);
    return value->status = SW_OK;
}

void sw_value_free(sw_value *value)
{
    free(value->data);
    *value = (sw_value){0};
}

/* ---- Reading ---- */

/* The misses of one sw_get_many, and its first failure. */
struct reading {
    sw_instance *instance;
    struct caller *caller;
    struct call *calls;
    size_t count, room;
    const sw_value *failed;
    sw_error *error;
};

static void settle(struct reading *reading, sw_value *value, const struct answer *answer)
{
    bool is_first = !reading->failed || value < reading->failed;
    if (take(value, answer, is_first ? reading->error : NULL) > SW_ABSENT && is_first)
        reading->failed = value;
}

static bool is_loading(const struct caller *caller, struct text key)
{
    for (size_t i = 0; caller->loading && i < caller->loading->count; i++) {
        if (text_equal(caller->loading->loads[i].key, key))
            return true;
    }
    return false;
}

static void add_miss(struct reading *reading, struct text key, sw_value *value)
{
    if (is_loading(reading->caller, key))
        settle(reading, value,
               &(struct answer){.status = ANSWER_UNAVAILABLE,
                                .value = TEXT("the loader has read a key that it is loading")});
    else if (reading->calls || (reading->calls = malloc(reading->room * sizeof(struct call))))
        reading->calls[reading->count++] =
            (struct call){.request = {.kind = REQUEST_READ, .key = key}, .value = value};
    else
        settle(reading, value, &no_memory);
}

static void load_misses(struct reading *reading)
{
    if (reading->count == 0)
        return;
    struct batch *loading = reading->caller->loading;
    for (size_t i = 0; loading && i < reading->count; i++)
        reading->calls[i].request.asker = loading->cache;
    if (loading)
        engine_batch_waits(reading->instance->engine, loading, true);
    make_calls(reading->instance, reading->calls, reading->count);
    if (loading)
        engine_batch_waits(reading->instance->engine, loading, false);
    for (size_t i = 0; i < reading->count; i++) {
        settle(reading, reading->calls[i].value, &reading->calls[i].request.answer);
        blob_release(reading->calls[i].request.storage);
    }
    reading->count = 0;
}

static void read_run(struct reading *reading, const sw_key *keys, size_t count, sw_value *values)
{
    struct hit_reader *reader = reading->caller->reader;
    struct text texts[RUN_KEYS];
    uint64_t hashes[RUN_KEYS];
    for (size_t i = 0; i < count; i++)
        texts[i] = (struct text){keys[i].data, keys[i].size};

    int64_t now_ms = clock_ceiling_ms();
    hit_begin(reader);
    hit_prefetch(reader, texts, count, hashes);
    for (size_t i = 0; i < count; i++) {
        struct answer answer;
        if (hit_find(reader, texts[i], hashes[i], now_ms, &answer))
            settle(reading, &values[i], &answer);
        else
            add_miss(reading, texts[i], &values[i]);
    }
    hit_end(reader);
}

sw_status sw_get_many(sw_instance *instance, const sw_key *keys, size_t count, sw_value *values,
                      sw_error *error)
{
    struct reading reading = {
        .instance = instance,
        .caller = library_caller(instance),
        .room = MIN(count, WINDOW_KEYS + RUN_KEYS),
        .error = error,
    };
    for (size_t i = 0; !reading.caller && i < count; i++)
        settle(&reading, &values[i], &no_memory);
    for (size_t i = 0; reading.caller && i < count; i += RUN_KEYS) {
        read_run(&reading, keys + i, MIN(count - i, RUN_KEYS), values + i);
        if (reading.count >= WINDOW_KEYS)
            load_misses(&reading);
    }
    load_misses(&reading);
    free(reading.calls);
    return reading.failed ? reading.failed->status : SW_OK;
}

sw_status sw_get(sw_instance *instance, const char *key, size_t key_size, sw_value *value,
                 sw_error *error)
{
    struct caller *caller = library_caller(instance);
    if (caller) {
        struct hit_reader *reader = caller->reader;
        struct text text = {key, key_size};
        struct answer answer;
        int64_t now_ms = clock_ceiling_ms();
        hit_begin(reader);
        bool is_hit = hit_find(reader, text, hit_hash(reader, text), now_ms, &answer);
        if (is_hit)
            take(value, &answer, error);
        hit_end(reader);
        if (is_hit)
            return value->status;
    }
    sw_get_many(instance, &(sw_key){key, key_size}, 1, value, error);
    return value->status;
}

/* ---- Invalidating ---- */

static sw_status invalidate(sw_instance *instance, enum request_kind kind, struct text name,
                            sw_error *error)
{
    struct call call = {.request = {.kind = kind, .key = name}};
    make_calls(instance, &call, 1);
    sw_status status = status_of(&call.request.answer, error);
    blob_release(call.request.storage);
    return status;
}

sw_status sw_invalidate(sw_instance *instance, const char *key, size_t key_size, sw_error *error)
{
    return invalidate(instance, REQUEST_INVALIDATE, (struct text){key, key_size}, error);
}

sw_status sw_clear(sw_instance *instance, const char *cache, sw_error *error)
{
    return invalidate(instance, REQUEST_CLEAR, text_of(cache), error);
}
