/*
 * A *fetch* gathers the reads of one key in one database, and has one task out at a time.
 *
 * With `wait`, nil is told only to the reader that holds the key's *turn*: a key in Redis with that
 * reader's name, which ends with the wait or with a write. The key is read again once the turn is
 * taken, since the last holder may have filled it in between. Other readers are held, and the fetch
 * is repeated when the key changes, and now and then in case that goes unheard.
 */
#include "server/aside/desk.h"

#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    POLL_MS = 50,
    TOKEN_SIZE = 17,
    ORPHAN_DEADLINE_MS = 2000, /* for a key whose cache a reload has removed */
};

struct fetch {
    struct desk *desk;
    struct map_link link;
    struct task task;
    struct timer poll;  /* runs while readers are held and no task is out */
    struct list riders; /* the task that is out answers them */
    struct list next;   /* they came too late for it */
    uint64_t ticket;
    int64_t sent_ms;
    bool is_stirred; /* the key has changed since then */
    bool has_turn;   /* just taken, for the first rider */
    struct blob *turn;
    char token[TOKEN_SIZE];
    int64_t database;
    struct text key;
};

static void start(struct fetch *fetch);

static const struct cache_config *cache_of(const struct fetch *fetch)
{
    return key_route_aside(fetch->desk->router, fetch->key);
}

static struct blob *name_turn(const struct desk *desk, int64_t database, struct text key)
{
    XXH128_hash_t digest = XXH3_128bits(key.data, key.size);
    return blob_printf("%s:wait:%" PRId64 ":%016" PRIx64 "%016" PRIx64, desk->namespace, database,
                       (uint64_t)digest.high64, (uint64_t)digest.low64);
}

static void end_turn(struct desk *desk, int64_t database, struct text key)
{
    struct blob *name = name_turn(desk, database, key);
    if (name)
        desk_delete(desk, TASK_HOME_DATABASE, blob_text(name), 0);
    blob_release(name);
}

static struct text write_token(char token[TOKEN_SIZE], const struct aside_read *read)
{
    snprintf(token, TOKEN_SIZE, "%016" PRIx64, read->reader);
    return text_of(token);
}

/* ---- Answering ---- */

static void answer(struct aside_read *read, enum answer_status status, struct blob *value)
{
    struct request *request = read->request;
    request->storage = blob_retain(value);
    request->answer = (struct answer){status, SOURCE_REDIS, .value = blob_text(value)};
    list_remove(&read->link);
    free(read);
    request->done(request);
}

static void answer_riders(struct fetch *fetch, enum answer_status status, struct text text)
{
    struct blob *value = blob_copy(text);
    LIST_EACH(read, &fetch->riders, struct aside_read, link)
        answer(read, value ? status : ANSWER_OVERLOADED, value);
    blob_release(value);
}

/* No task is out. Sends the next, holds the riders, or frees the fetch. */
static void go_on(struct fetch *fetch)
{
    struct desk *desk = fetch->desk;
    const struct aside_read *first = LIST_FRONT(&fetch->riders, struct aside_read, link);
    const struct cache_config *cache = first ? cache_of(fetch) : NULL;
    if (!list_is_empty(&fetch->next) || (first && (fetch->is_stirred || !cache))) {
        start(fetch);
    } else if (first) {
        timer_set(&desk->timers, &fetch->poll,
                  MIN(desk_now_ms(desk) + POLL_MS, first->arrived_ms + cache->wait_ms));
    } else {
        map_remove(&desk->fetches, &fetch->link);
        blob_release(fetch->turn);
        free(fetch);
    }
}

static void send_task(struct fetch *fetch, struct task task)
{
    struct desk *desk = fetch->desk;
    const struct cache_config *cache = cache_of(fetch);
    fetch->task = task;
    fetch->task.deadline_ms = desk_now_ms(desk) + (cache ? cache->deadline_ms : ORPHAN_DEADLINE_MS);
    desk->ports.send(desk->ports.context, &fetch->task);
}

/* ---- The turn ---- */

/*
 * The holder does not wait for itself. But reads that it has open at once are those of callers who
 * share the connection, and only the first is told.
 */
static void tell_holder(struct fetch *fetch, struct text holder)
{
    struct list *lists[] = {&fetch->riders, &fetch->next};
    char token[TOKEN_SIZE];
    bool is_first = true;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_EACH(read, lists[i], struct aside_read, link) {
            if (!text_equal(holder, write_token(token, read)))
                continue;
            if (!is_first)
                read->is_twin = true;
            else if (i == 0 && (fetch->has_turn || !read->is_twin))
                answer(read, ANSWER_ABSENT, NULL);
            is_first = false;
        }
    }
}

static void on_claimed(struct task *task, const struct task_result *result)
{
    struct fetch *fetch = CONTAINER_OF(task, struct fetch, task);
    if (result->failure || result->error.data) {
        answer_riders(fetch, ANSWER_ABSENT, TEXT(""));
    } else if (!result->value.data) {
        fetch->has_turn = fetch->is_stirred = true;
    } else {
        tell_holder(fetch, result->value);
    }
    go_on(fetch);
}

static void share_nil(struct fetch *fetch, int64_t wait_ms)
{
    struct desk *desk = fetch->desk;
    if (fetch->has_turn)
        tell_holder(fetch, text_of(fetch->token));
    LIST_EACH(read, &fetch->riders, struct aside_read, link) {
        if (desk_now_ms(desk) - read->arrived_ms < wait_ms)
            continue;
        tally_add(desk->tally, METRIC_aside_wait_timeouts, 1);
        answer(read, ANSWER_ABSENT, NULL);
    }
    const struct aside_read *first =
        fetch->has_turn ? NULL : LIST_FRONT(&fetch->riders, struct aside_read, link);
    fetch->has_turn = false;
    if (first && !fetch->turn && !(fetch->turn = name_turn(desk, fetch->database, fetch->key)))
        answer_riders(fetch, ANSWER_ABSENT, TEXT(""));
    if (first && fetch->turn)
        send_task(fetch,
                  (struct task){TASK_CLAIM, TASK_HOME_DATABASE, blob_text(fetch->turn),
                                write_token(fetch->token, first), wait_ms, .done = on_claimed});
    else
        go_on(fetch);
}

/* ---- Fetching ---- */

static void keep(const struct fetch *fetch, const struct cache_config *cache,
                 const struct task_result *result)
{
    const struct desk_ports *ports = &fetch->desk->ports;
    struct copy_event event = {
        .kind = COPY_KEEP,
        .key = fetch->key,
        .moment_ms = fetch->sent_ms,
        .cache = cache,
        .database = fetch->database,
        .ticket = fetch->ticket,
        .value = result->value,
        .life_ms = result->life_ms,
    };
    if (cache && fetch->ticket && result->life_ms > 0)
        ports->tell(ports->context, &event);
}

static void on_fetched(struct task *task, const struct task_result *result)
{
    struct fetch *fetch = CONTAINER_OF(task, struct fetch, task);
    const struct cache_config *cache = cache_of(fetch);
    if (result->failure) {
        answer_riders(fetch, ANSWER_UNAVAILABLE, text_of(result->failure));
    } else if (result->error.data) {
        answer_riders(fetch, ANSWER_REFUSED, result->error);
    } else if (!result->value.data && cache && cache->wait_ms > 0) {
        share_nil(fetch, cache->wait_ms);
        return;
    } else {
        keep(fetch, cache, result);
        /* It may have been filled by a program that knows nothing of turns. */
        if (fetch->turn)
            end_turn(fetch->desk, fetch->database, fetch->key);
        answer_riders(fetch, result->value.data ? ANSWER_OK : ANSWER_ABSENT,
                      result->value.data ? result->value : TEXT(""));
    }
    fetch->has_turn = false;
    go_on(fetch);
}

static void start(struct fetch *fetch)
{
    struct desk *desk = fetch->desk;
    timer_stop(&desk->timers, &fetch->poll);
    list_splice(&fetch->riders, &fetch->next);
    fetch->ticket = desk->ports.ticket(desk->ports.context, fetch->key);
    fetch->sent_ms = desk_now_ms(desk);
    fetch->is_stirred = false;
    tally_add(desk->tally, METRIC_aside_fetches, 1);
    send_task(fetch, (struct task){TASK_FETCH, fetch->database, fetch->key, .done = on_fetched});
}

static void on_poll(struct timer *timer)
{
    start(CONTAINER_OF(timer, struct fetch, poll));
}

/* The key's fetch after `fetch`, or with NULL its first, in any database. */
static struct fetch *next_fetch(const struct desk *desk, struct text key, struct fetch *fetch)
{
    struct map_link *link =
        fetch ? map_next(&fetch->link) : map_find(&desk->fetches, hash_text(key, desk->seed));
    while (link && !text_equal(CONTAINER_OF(link, struct fetch, link)->key, key))
        link = map_next(link);
    return link ? CONTAINER_OF(link, struct fetch, link) : NULL;
}

static void open_fetch(struct desk *desk, struct aside_read *read)
{
    struct text key = read->request->key;
    struct fetch *fetch = malloc(sizeof *fetch + key.size);
    if (!fetch) {
        answer(read, ANSWER_OVERLOADED, NULL);
        return;
    }
    *fetch = (struct fetch){.desk = desk,
                            .poll.fire = on_poll,
                            .database = read->scope.database,
                            .key = {memcpy(fetch + 1, key.data, key.size), key.size}};
    list_init(&fetch->riders);
    list_init(&fetch->next);
    list_append(&fetch->next, &read->link);
    map_add(&desk->fetches, &fetch->link, hash_text(key, desk->seed));
    start(fetch);
}

/* A read may share a task that has left only if it could take a copy of the result. */
static bool may_ride(const struct fetch *fetch, const struct aside_read *read)
{
    const struct desk *desk = fetch->desk;
    const struct cache_config *cache = cache_of(fetch);
    return fetch->task.kind == TASK_FETCH && cache && fetch->ticket &&
           fetch->sent_ms > read->scope.doubt_ms &&
           desk_now_ms(desk) - fetch->sent_ms < MIN(cache->max_unconfirmed_ms, cache->ttl_ms) &&
           fetch->ticket == desk->ports.ticket(desk->ports.context, fetch->key);
}

/* ---- Events ---- */

void desk_read(struct desk *desk, struct aside_read *read)
{
    struct fetch *fetch = NULL;
    list_init(&read->link);
    read->arrived_ms = desk_now_ms(desk);
    do
        fetch = next_fetch(desk, read->request->key, fetch);
    while (fetch && fetch->database != read->scope.database);

    if (!fetch) {
        open_fetch(desk, read);
    } else if (fetch->poll.running) {
        list_append(&fetch->next, &read->link);
        start(fetch);
    } else {
        list_append(may_ride(fetch, read) ? &fetch->riders : &fetch->next, &read->link);
    }
}

void desk_changed(struct desk *desk, struct text key)
{
    for (struct fetch *fetch = NULL; (fetch = next_fetch(desk, key, fetch));) {
        fetch->is_stirred = true;
        if (fetch->poll.running)
            start(fetch);
    }
}

void desk_written(struct desk *desk, int64_t database, struct text key, bool is_deleted)
{
    const struct cache_config *cache = key_route_aside(desk->router, key);
    if (cache && cache->wait_ms > 0) {
        end_turn(desk, database, key);
        desk_changed(desk, key);
    }
    if (cache && cache->double_delete_ms > 0 && is_deleted)
        desk_delete(desk, database, key, cache->double_delete_ms);
}

bool desk_init(struct desk *desk)
{
    list_init(&desk->deletions);
    return map_init(&desk->fetches);
}

void desk_free(struct desk *desk)
{
    map_free(&desk->fetches);
}
