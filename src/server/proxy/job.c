#include "server/proxy/job.h"

#include "net/alarm.h"
#include "server/client.h"
#include "server/proxy/shard.h"
#include "server/worker.h"

#include <stdlib.h>

static struct trip *trip_at(const struct job *job, size_t index)
{
    return ((struct trip **)(void *)job->trips.data)[index];
}

static bool has_arrived(struct job *job)
{
    bool late = job->timer && !evtimer_pending(job->timer, NULL);
    for (; job->arrived < job_count(job); job->arrived++) {
        const struct trip *trip = trip_at(job, job->arrived);
        if (!trip->done && !(late && trip->way.unordered))
            return false;
        job->failed |= trip->reply.failed;
    }
    return !replies_last(&job->inner);
}

static bool write_job(struct pending *pending, struct buffer *out)
{
    struct job *job = CONTAINER_OF(pending, struct job, pending);
    do {
        replies_drain(&job->inner, &job->local, SIZE_MAX);
        job_leave(job);
        if (!has_arrived(job))
            return false;
        job->call.out = out;
        if (job->finish && (job->failed || job->local.failed || job->note.failed)) {
            call_fail_memory(&job->call);
            return true;
        }
    } while (job->finish && !job->finish(job, out));
    return true;
}

void job_restart(struct job *job)
{
    for (size_t i = 0; i < job_count(job); i++)
        trip_release(trip_at(job, i));
    buffer_clear(&job->trips);
    buffer_clear(&job->merged);
    job->arrived = 0;
}

static void release_job(struct pending *pending)
{
    struct job *job = CONTAINER_OF(pending, struct job, pending);
    job_restart(job);
    replies_clear(&job->inner);
    alarm_destroy(job->timer);
    buffer_free(&job->trips);
    buffer_free(&job->merged);
    buffer_free(&job->note);
    buffer_free(&job->local);
    free(job);
}

struct job *job_begin(const struct call *call, job_finisher *finish)
{
    static const struct pending_kind kind = {write_job, release_job};
    struct job *job = malloc(sizeof *job);
    if (!job) {
        call_fail_memory(call);
        return NULL;
    }
    const struct proxy *proxy = call->worker->proxy;
    size_t trips = proxy && proxy_is_clustered(proxy) ? call->count : 1;
    size_t size = sizeof *job + call->raw.size + trips * sizeof(struct trip);
    *job = (struct job){.pending = {&kind, .size = size}, .call = *call, .finish = finish};
    job->call.words = NULL;
    job->call.count = 0;
    job->call.raw = TEXT("");
    list_init(&job->inner.queue);
    replies_add(call->replies, &job->pending);
    return job;
}

void job_exclude(struct job *job)
{
    job->exclusive = job->pending.exclusive = true;
}

void job_send(struct job *job, const struct way *way, struct text request, size_t count)
{
    struct trip *trip = NULL;
    if (request.data && buffer_reserve(&job->trips, sizeof(struct trip *)))
        trip = trip_send(job->call.client, way, request, count, count - 1 - way->trailing);
    if (trip)
        buffer_append(&job->trips, (struct text){(const char *)&trip, sizeof(struct trip *)});
    job->failed |= !trip;
}

static void on_late(int fd, short events, void *context)
{
    (void)fd, (void)events;
    const struct job *job = context;
    worker_schedule(job->call.worker, job->call.client);
}

void job_hurry(struct job *job, int64_t delay_ms)
{
    job->timer = evtimer_new(job->call.worker->base, on_late, job);
    job->failed |= !job->timer || !alarm_set(job->timer, delay_ms);
}

struct text job_reply(const struct job *job, size_t index)
{
    const struct trip *trip = index < job_count(job) ? trip_at(job, index) : NULL;
    return trip && trip->done ? buffer_text(&trip->reply) : TEXT("");
}

struct call job_enter(struct job *job, const struct call *call)
{
    struct call inner = *call;
    inner.out = &job->local;
    inner.replies = &job->inner;
    return inner;
}

void job_leave(struct job *job)
{
    const struct pending *last = replies_last(&job->inner);
    job->pending.exclusive = job->exclusive || (last && last->exclusive);
}

void proxy_run_silently(const struct call *call, void (*run)(const struct call *call))
{
    struct job *job = job_begin(call, NULL);
    if (!job)
        return;
    struct call inner = job_enter(job, call);
    run(&inner);
    job_leave(job);
}
