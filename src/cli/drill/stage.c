/*
 * Each read has a key and a moment that depend only on its number, so both sides meet the same
 * traffic. A pool of client threads takes the reads in order, as an application server would.
 */
#include "cli/drill/stage.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"
#include "cli/drill/application.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_ABSENT_ID = 1000000,
    RACED_EVERY = 4,
};

struct client {
    struct stage *stage;
    struct application application;
    pthread_t thread;
};

struct stage {
    const struct scenario *scenario;
    struct database database;
    struct rig rig;
    struct client clients[SCENARIO_CLIENTS];

    pthread_mutex_t writer_lock;
    struct application writer;
    _Atomic int64_t
        written[SCENARIO_MAX_ROWS + 1]; /* a row's new stock, once its DEL has returned */
    _Atomic bool writer_failed;

    pthread_mutex_t lock; /* guards `next`, and holds the clients back until all have started */
    int64_t next, start_us;
    _Atomic int64_t hits, errors, stale, past_ttl;
    int64_t latencies_us[];
};

static void sleep_until(int64_t moment_us)
{
    int64_t rest_us = moment_us - clock_now_us();
    if (rest_us > 0)
        usleep((useconds_t)rest_us);
}

static int64_t due_us(const struct stage *stage, int64_t number)
{
    return stage->start_us + number * 1000000 / stage->scenario->reads_a_second;
}

/* A query has the old row in hand, which is the moment for the writer to overtake it. */
static void overtake(void *context, int64_t id)
{
    struct stage *stage = context;
    if (stage->scenario->fault != FAULT_RACE || id % RACED_EVERY != 0)
        return;
    pthread_mutex_lock(&stage->writer_lock);
    if (!stage->written[id]) {
        int64_t stock = database_restock(&stage->database, id);
        if (stock > 0 && application_invalidate(&stage->writer, id))
            stage->written[id] = stock;
        else
            stage->writer_failed = true;
    }
    pthread_mutex_unlock(&stage->writer_lock);
}

/* Gives the next of `count` numbers, or -1. */
static int64_t take(struct stage *stage, int64_t count)
{
    pthread_mutex_lock(&stage->lock);
    int64_t number = stage->next++;
    pthread_mutex_unlock(&stage->lock);
    return number < count && !sandbox_is_interrupted(stage->rig.sandbox) ? number : -1;
}

static void *warm(void *context)
{
    struct client *client = context;
    for (int64_t number; (number = take(client->stage, client->stage->scenario->rows)) >= 0;)
        application_read(&client->application, number + 1);
    return NULL;
}

static void strike(struct stage *stage)
{
    if (stage->scenario->fault == FAULT_REDIS_DIES)
        rig_kill_redis(&stage->rig);
    stage->database.fails = stage->scenario->fault == FAULT_DATABASE_FAILS;
}

static void read_one(struct client *client, int64_t number)
{
    struct stage *stage = client->stage;
    struct random random = {(uint64_t)number};
    bool exists = random_below(&random, 100) >= stage->scenario->absent_percent;
    int64_t id =
        exists ? 1 + random_below(&random, stage->scenario->rows) : FIRST_ABSENT_ID + number;

    sleep_until(due_us(stage, number));
    if (number == stage->scenario->reads / 4)
        strike(stage);
    int64_t least_stock = exists ? stage->written[id] : STOCK_ABSENT;
    struct reading reading = application_read(&client->application, id);
    stage->latencies_us[number] = clock_now_us() - due_us(stage, number);

    if (exists ? reading.stock < 0 : reading.stock != STOCK_ABSENT) {
        stage->errors++;
        return;
    }
    stage->hits += reading.is_hit;
    stage->stale += reading.stock < least_stock;
    stage->past_ttl += reading.is_past_ttl;
}

static void *send_reads(void *context)
{
    struct client *client = context;
    for (int64_t number; (number = take(client->stage, client->stage->scenario->reads)) >= 0;)
        read_one(client, number);
    return NULL;
}

static bool run_clients(struct stage *stage, void *(*work)(void *client), struct error *error)
{
    struct client *clients = stage->clients;
    size_t started = 0;
    pthread_mutex_lock(&stage->lock);
    stage->next = 0;
    while (started < SCENARIO_CLIENTS &&
           thread_start(&clients[started].thread, "drill", work, &clients[started]))
        started++;
    bool all = started == SCENARIO_CLIENTS || FAIL(error, "cannot start a thread: %m");
    stage->start_us = clock_now_us();
    pthread_mutex_unlock(&stage->lock);
    while (started > 0)
        pthread_join(clients[--started].thread, NULL);
    return all;
}

static int compare_latencies(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static bool perform(struct stage *stage, struct outcome *outcome, struct error *error)
{
    const struct scenario *scenario = stage->scenario;
    for (size_t i = 0; i < SCENARIO_CLIENTS; i++) {
        stage->clients[i] = (struct client){stage, .application.rig = &stage->rig};
        if (!application_connect(&stage->clients[i].application, error))
            return false;
    }
    /* The database is still fast, so the rows are loaded at nearly one moment. */
    if (scenario->fault != FAULT_RACE && !run_clients(stage, warm, error))
        return false;

    stage->database.queries = 0;
    stage->database.query_ms = scenario->query_ms;
    if (!run_clients(stage, send_reads, error))
        return false;

    qsort(stage->latencies_us, (size_t)scenario->reads, sizeof(int64_t), compare_latencies);
    *outcome = (struct outcome){
        .queries = stage->database.queries,
        .hits = stage->hits,
        .errors = stage->errors,
        .stale = stage->stale,
        .past_ttl = stage->past_ttl,
        .median_us = stage->latencies_us[scenario->reads / 2],
        .p99_us = stage->latencies_us[scenario->reads * 99 / 100],
    };
    return !stage->writer_failed || FAIL(error, "the drill's writer could not change a row");
}

bool stage_run(const struct sandbox *sandbox, const struct scenario *scenario, enum side side,
               struct outcome *outcome, struct error *error)
{
    struct stage *stage = calloc(1, sizeof *stage + (size_t)scenario->reads * sizeof(int64_t));
    if (!stage)
        return FAIL(error, "out of memory");
    stage->scenario = scenario;
    stage->database = (struct database){.on_read = overtake, .context = stage};
    stage->rig = (struct rig){sandbox, scenario, .database = &stage->database};
    stage->writer.rig = &stage->rig;
    pthread_mutex_init(&stage->writer_lock, NULL);
    pthread_mutex_init(&stage->lock, NULL);

    bool done = database_open(&stage->database, sandbox->shop, error) &&
                rig_start(&stage->rig, side, error) && perform(stage, outcome, error);

    for (size_t i = 0; i < SCENARIO_CLIENTS; i++)
        application_close(&stage->clients[i].application);
    rig_stop(&stage->rig);
    application_close(&stage->writer);
    database_close(&stage->database);
    pthread_mutex_destroy(&stage->writer_lock);
    pthread_mutex_destroy(&stage->lock);
    free(stage);
    return sandbox_is_interrupted(sandbox) ? FAIL(error, "interrupted") : done;
}
