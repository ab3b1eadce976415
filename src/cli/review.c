#include "cli/review.h"

#include "base/clock.h"
#include "cli/node.h"
#include "insight/big_keys.h"
#include "insight/forecast.h"
#include "insight/naming.h"
#include "redis/keyspace.h"
#include "redis/walk.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    USUAL_COUNTED_KEYS = 20,
    USUAL_SCANNED_KEYS = 100,
    MOST_KEYS = 1000,
};

const char *const topic_names[TOPIC_COUNT] = {"hot", "missed", "big", "expiry", "names"};

struct scan {
    const struct config *config;
    const struct review_options *options;
    size_t most;
    struct key_router *router;
    struct keyspace keyspace;
    bool has_redis, failed;
    struct error error;

    json_int_t keys, big_count;
    struct big_keys *big;
    struct forecast *forecast;
    struct naming naming;
};

static json_t *failure(const struct error *error)
{
    return json_pack("{so}", "error", key_show(text_of(error->message)));
}

const char *review_error(const json_t *topic)
{
    return json_string_value(json_object_get(topic, "error"));
}

json_t *review_ask(const struct config *config, const char *name, const char *argument)
{
    struct error error;
    json_t *report = node_fetch_report(config, (const char *const[]){name, argument, NULL}, &error);
    return report ? report : failure(&error);
}

/* ---- The scan ---- */

static bool is_machinery(const struct keyspace *keyspace, struct text name)
{
    bool is_own = text_equal(name, blob_text(keyspace->log)) ||
                  text_equal(name, blob_text(keyspace->state)) ||
                  text_equal(name, blob_text(keyspace->roll));
    for (size_t i = 0; i < SHARED_WITNESSES; i++)
        is_own = is_own || text_equal(name, blob_text(keyspace->witnesses[i]));
    return is_own;
}

/* Its cache's pattern, or the first part of its name. */
static struct text family_of(const struct cache_config *cache, struct text name)
{
    const char *colon = memchr(name.data, ':', name.size);
    return cache   ? text_of(cache->key)
           : colon ? (struct text){name.data, (size_t)(colon + 1 - name.data)}
                   : TEXT("other keys");
}

static void visit_key(void *context, const struct walked_key *key)
{
    struct scan *scan = context;
    struct text name = key->name, prefix = blob_text(scan->keyspace.entry_prefix);
    if (is_machinery(&scan->keyspace, name))
        return;
    bool is_entry = text_is_between(name, prefix, TEXT(""));
    if (is_entry)
        name = (struct text){name.data + prefix.size, name.size - prefix.size};
    const struct cache_config *cache = key_owner(scan->router, name);
    /* A cache that is no longer configured may have been sensitive. */
    if (is_entry && !cache)
        name = prefix;
    scan->keys++;

    if (scan->options->topics[TOPIC_EXPIRY])
        forecast_add(scan->forecast, time_add(clock_now_ms(), key->ttl_ms), family_of(cache, name));
    if (scan->options->topics[TOPIC_NAMES] && !is_entry)
        naming_add(&scan->naming, scan->router, name, scan->most);
    struct big_key big = {.bytes = key->bytes,
                          .elements = key->elements,
                          .database = is_entry ? 0 : key->database,
                          .is_entry = is_entry};
    memcpy(big.type, key->type.data, MIN(key->type.size, sizeof big.type - 1));
    if (key->type.size > 0 && big_key_is_big(&big)) {
        scan->big_count++;
        big_keys_note(scan->big, name, big);
    }
}

static bool run_scan(struct scan *scan)
{
    const struct review_options *options = scan->options;
    scan->router = key_router_create(scan->config);
    scan->big = big_keys_create(scan->most);
    scan->forecast = forecast_create(clock_now_ms());
    if (!scan->router || !scan->big || !scan->forecast)
        return FAIL(&scan->error, "out of memory");
    struct walk_options walk = {
        .reads_ttl = options->topics[TOPIC_EXPIRY],
        /* Redis only estimates a collection's memory. */
        .measured_bytes = options->topics[TOPIC_BIG] ? BIG_KEY_BYTES * 3 / 4 : 0,
        .keys_per_second = options->keys_per_second,
        .visit = visit_key,
        .context = scan,
    };
    return !scan->has_redis ||
           (keyspace_init(&scan->keyspace, scan->config->namespace, &scan->error) &&
            redis_walk(scan->config, &walk, &scan->error));
}

/* ---- Topics ---- */

/* For its dashboard and its doctor. A node that is not there misses nothing. */
static void tell_node(const struct scan *scan)
{
    struct node_link link;
    struct error error;
    struct text reply;
    bool ok = node_link_open(&link, scan->config, &error) &&
              node_link_call(&link, &TEXT("SW.SCANNED"), 1, &reply, &error);
    for (size_t i = 0; ok && i < MIN(scan->big->count, USUAL_SCANNED_KEYS); i++) {
        const struct big_key *key = &scan->big->keys[i];
        char bytes[24], elements[24];
        snprintf(bytes, sizeof bytes, "%lld", (long long)key->bytes);
        snprintf(elements, sizeof elements, "%lld", (long long)key->elements);
        struct text words[] = {TEXT("SW.SCANNED"), blob_text(key->name), text_of(key->type),
                               text_of(bytes), text_of(elements)};
        ok = node_link_call(&link, words, COUNT_OF(words), &reply, &error);
    }
    node_link_close(&link);
}

/* Only the node knows a cache's values at their full size, and those that Redis does not have. */
static void add_values_served(struct scan *scan, const json_t *served)
{
    for (size_t i = 0; i < json_array_size(served); i++) {
        const char *key;
        json_int_t bytes;
        if (json_unpack(json_array_get(served, i), "{ss sI}", "key", &key, "bytes", &bytes) != 0)
            continue;
        struct key_params params;
        if (key_route(scan->router, text_of(key), &params))
            scan->big_count +=
                big_keys_note(scan->big, text_of(key),
                              (struct big_key){.type = "string", .bytes = bytes, .is_entry = true});
    }
}

static json_t *describe_big(struct scan *scan)
{
    json_t *served = review_ask(scan->config, "big", "1000");
    if (!scan->has_redis && review_error(served))
        return served;
    add_values_served(scan, json_object_get(served, "keys"));
    json_decref(served);
    if (scan->has_redis)
        tell_node(scan);
    return json_pack("{sI sI so}", "scanned", scan->keys, "big", scan->big_count, "keys",
                     big_keys_describe(scan->big, scan->router, scan->most));
}

static json_t *describe_expiry(const struct scan *scan)
{
    json_t *memory = review_ask(scan->config, "expiry", NULL);
    if (!scan->has_redis)
        return review_error(memory) ? memory : json_pack("{so}", "memory", memory);
    return json_pack("{so so}", "redis", forecast_describe(scan->forecast, 1, clock_now_ms()),
                     "memory", memory);
}

static json_t *describe(struct scan *scan, enum topic topic)
{
    if (topic == TOPIC_HOT || topic == TOPIC_MISSED) {
        char most[24];
        int64_t asked = scan->options->most_keys;
        snprintf(most, sizeof most, "%d", asked ? (int)asked : USUAL_COUNTED_KEYS);
        return review_ask(scan->config, topic_names[topic], most);
    }
    if (scan->failed)
        return failure(&scan->error);
    if (topic != TOPIC_NAMES)
        return topic == TOPIC_BIG ? describe_big(scan) : describe_expiry(scan);
    json_t *names = naming_finish(&scan->naming);
    if (json_object_set_new(names, "scanned", json_integer(scan->keys)) == 0)
        return names;
    json_decref(names);
    return NULL;
}

json_t *review_gather(const struct config *config, const struct review_options *options)
{
    struct scan scan = {config, options,
                        options->most_keys ? (size_t)options->most_keys : USUAL_SCANNED_KEYS,
                        .has_redis = config->redis.hosts.count > 0};
    json_t *review = json_object();
    for (enum topic topic = 0; review && topic < TOPIC_COUNT; topic++) {
        if (!options->topics[topic])
            continue;
        if (topic >= TOPIC_BIG && !scan.router)
            scan.failed = !run_scan(&scan);
        if (json_object_set_new(review, topic_names[topic], describe(&scan, topic)) != 0) {
            json_decref(review);
            review = NULL;
        }
    }
    json_decref(scan.naming.examples);
    free(scan.forecast);
    big_keys_destroy(scan.big);
    keyspace_free(&scan.keyspace);
    key_router_destroy(scan.router);
    return review;
}

bool review_read_flags(const struct cli_call *call, struct review_options *options)
{
    return cli_integer(call, "top", 1, MOST_KEYS, &options->most_keys) &&
           cli_integer(call, "rate", 1, INT32_MAX, &options->keys_per_second);
}

size_t review_complain(json_t *review)
{
    size_t count = 0;
    const char *name, *last = "";
    json_t *topic;
    json_object_foreach(review, name, topic)
    {
        const char *error = review_error(topic);
        count += error != NULL;
        if (error && strcmp(error, last) != 0)
            cli_fail("%s", last = error);
    }
    return count;
}
