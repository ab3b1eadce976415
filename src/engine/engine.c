/*
 * One lock guards the core. Whichever thread has an event takes it, tells the core, and hands out
 * the core's actions: batches and the flag to crews, operations to the loop thread (loop.h).
 */
#include "base/clock.h"
#include "engine/engine_parts.h"

/* With the lock held. Returns the time for an event. */
static int64_t read_clock_ms(struct engine *engine)
{
    int64_t now_us = clock_now_us();
    core_set_fine_time(engine->core, now_us);
    return now_us / 1000;
}

/* ---- Actions ---- */

/* Returns false if some could not start, and have been handed back to the core as failed. */
static bool start_work(struct engine *engine, struct core_actions *actions, int64_t now_ms)
{
    bool all_started = true;
    LIST_EACH(batch, &actions->batches, struct batch, link) {
        list_remove(&batch->link);
        if (sources_run(engine->sources, batch))
            continue;
        core_batch_done(engine->core, batch, now_ms);
        all_started = false;
    }
    if (actions->leads_changed)
        feeds_wake(engine->feeds);
    if (actions->nodes && actions->nodes != engine->nodes) {
        engine->nodes = actions->nodes;
        flag_file_write_roll(&engine->flag_file, engine->member, engine->nodes);
    }
    if (actions->flag == FLAG_LEAVE)
        return all_started;
    engine->flag_value = actions->flag == FLAG_SET;
    if (crew_post(engine->flag_crew, &engine->flag_job))
        return all_started;
    error_set(&engine->flag_error, "no thread could be started to record that: %m");
    core_flag_done(engine->core, &engine->flag_error, now_ms);
    return false;
}

void engine_run_and_unlock(struct engine *engine)
{
    bool has_ops = false;
    if (!engine->running)
        core_fail_requests(engine->core); /* the stop waits for loaders, which may be reading */
    for (bool settled = !engine->running; !settled;) {
        struct core_actions actions;
        int64_t now_ms = read_clock_ms(engine);
        core_run(engine->core, now_ms, &actions);
        has_ops |= loop_queue(engine->loop, &actions.shared_ops, actions.next_ms);
        settled = start_work(engine, &actions, now_ms);
    }
    pthread_cond_broadcast(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
    if (has_ops)
        loop_send(engine->loop);
}

/* ---- Events ---- */

void engine_submit(struct engine *engine, struct list *requests)
{
    pthread_mutex_lock(&engine->lock);
    int64_t now_ms = read_clock_ms(engine);
    LIST_EACH(request, requests, struct request, link)
        core_submit(engine->core, request, now_ms);
    pthread_mutex_unlock(&engine->lock);
    list_init(requests);
}

void engine_flush(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine_run_and_unlock(engine);
}

void engine_batch_waits(struct engine *engine, struct batch *batch, bool waits)
{
    pthread_mutex_lock(&engine->lock);
    core_batch_waits(batch, waits);
    pthread_mutex_unlock(&engine->lock);
}

void engine_tell_copies(struct engine *engine, const struct copy_event *events, size_t count)
{
    pthread_mutex_lock(&engine->lock);
    int64_t now_ms = read_clock_ms(engine);
    for (size_t i = 0; i < count; i++)
        core_copy_event(engine->core, &events[i], now_ms);
    engine_run_and_unlock(engine);
}

void engine_ops_done(void *context, struct list *ops)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    int64_t now_ms = read_clock_ms(engine);
    LIST_EACH(op, ops, struct shared_op, link)
        core_shared_done(engine->core, op, now_ms);
    list_init(ops);
    engine_run_and_unlock(engine);
}

void engine_batch_done(void *context, struct batch *batch)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    core_batch_done(engine->core, batch, read_clock_ms(engine));
    engine_run_and_unlock(engine);
}

void engine_write_flag(void *context, void **own, struct list *job)
{
    (void)own, (void)job;
    struct engine *engine = context;
    engine->flag_ok = flag_file_write(&engine->flag_file, engine->flag_value, &engine->flag_found,
                                      &engine->flag_error);
}

void engine_flag_done(void *context, struct list *job)
{
    (void)job;
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    if (engine->flag_found)
        core_doubt(engine->core);
    core_flag_done(engine->core, engine->flag_ok ? NULL : &engine->flag_error,
                   read_clock_ms(engine));
    engine_run_and_unlock(engine);
}

struct lead_role engine_feed_role(void *context, uint64_t feed)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    struct lead_role role = lead_role(engine->core, feed);
    blob_retain(role.checkpoint);
    pthread_mutex_unlock(&engine->lock);
    return role;
}

void engine_feed_report(void *context, const struct lead_report *report)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    uint64_t ticket = lead_report(engine->core, report, read_clock_ms(engine));
    engine_run_and_unlock(engine);

    pthread_mutex_lock(&engine->lock);
    while (!lead_is_settled(engine->core, ticket))
        pthread_cond_wait(&engine->changed, &engine->lock);
    pthread_mutex_unlock(&engine->lock);
}

/* ---- Readers and metrics ---- */

struct hit_reader *engine_reader_open(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    struct hit_reader *reader = core_reader_open(engine->core);
    pthread_mutex_unlock(&engine->lock);
    return reader;
}

void engine_reader_close(struct engine *engine, struct hit_reader *reader)
{
    pthread_mutex_lock(&engine->lock);
    core_reader_close(engine->core, reader);
    pthread_mutex_unlock(&engine->lock);
}

void engine_note_hit_time(struct engine *engine, struct text key, uint64_t time_ns)
{
    if (pthread_mutex_trylock(&engine->lock) != 0)
        return;
    core_note_hit_time(engine->core, key, time_ns);
    pthread_mutex_unlock(&engine->lock);
}

struct culprits engine_culprits(struct engine *engine, const char *cache, enum symptom symptom)
{
    pthread_mutex_lock(&engine->lock);
    struct culprits culprits = core_culprits(engine->core, cache, symptom);
    pthread_mutex_unlock(&engine->lock);
    return culprits;
}

void engine_visit_metrics(struct engine *engine, metric_visitor *visit, void *context)
{
    engine_flush(engine); /* ages count up to the time that the core was last told */
    pthread_mutex_lock(&engine->lock);
    core_visit_metrics(engine->core, visit, context);
    pthread_mutex_unlock(&engine->lock);
}

double engine_visit_expiries(struct engine *engine, expiry_visitor *visit, void *context)
{
    pthread_mutex_lock(&engine->lock);
    double share = core_visit_expiries(engine->core, visit, context);
    pthread_mutex_unlock(&engine->lock);
    return share;
}

void engine_visit_hot_keys(struct engine *engine, hot_key_visitor *visit, void *context)
{
    pthread_mutex_lock(&engine->lock);
    core_visit_hot_keys(engine->core, visit, context);
    pthread_mutex_unlock(&engine->lock);
}
