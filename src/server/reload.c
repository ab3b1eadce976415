#include "server/reload.h"

#include "config/change.h"
#include "engine/crew.h"
#include "server/aside/service.h"
#include "server/client.h"
#include "server/shared.h"
#include "server/task.h"

#include <stdlib.h>

struct reload {
    struct task task;
    bool ok;
    struct error error;
};

static bool apply_file(struct server *server, struct error *error)
{
    const struct reloader *reloader = &server->reloader;
    if (reloader->is_closed)
        return FAIL(error, "the node is stopping");
    if (!reloader->file)
        return FAIL(error, "this node has no configuration file");
    struct config *config = config_load(&(struct config_source){.file = reloader->file}, error);
    if (!config)
        return false;

    struct view *view = view_create(config, error);
    if (!view || !change_is_allowed(server->view->config, config, error) ||
        !aside_service_prepare(server, view, error) ||
        !engine_reload(server->engine, config, error)) {
        view_destroy(view);
        config_free(config);
        return false;
    }
    aside_service_change_view(server->aside, view);
    for (size_t i = 0; i < server->worker_count; i++)
        worker_change_view(server->workers[i], view);
    insight_reload(server->insight, config);
    view_destroy(server->view);
    server->view = view;
    return true;
}

static void tell(struct list *askers, const struct error *failure)
{
    LIST_EACH(asker, askers, struct reload, task.errand.request.link) {
        asker->ok = !failure;
        if (failure)
            asker->error = *failure;
        task_finish(&asker->task);
    }
    list_init(askers);
}

/* Whoever has asked is told before the old configuration's queries have come back. */
static void reload_for(struct server *server, struct list *askers)
{
    struct error error;
    pthread_mutex_lock(&server->reloader.lock);
    bool ok = apply_file(server, &error);
    if (ok)
        log_write(&server->log, LOG_LEVEL_INFO, "reloaded %s", server->reloader.file);
    else
        log_write(&server->log, LOG_LEVEL_ERROR, "nothing was reloaded: %s", error.message);
    tell(askers, ok ? NULL : &error);
    if (ok)
        engine_retire(server->engine);
    pthread_mutex_unlock(&server->reloader.lock);
}

void server_reload(struct server *server)
{
    struct list nobody;
    list_init(&nobody);
    reload_for(server, &nobody);
}

/* ---- The thread. Those who ask during one reload share the next. ---- */

/* Under the queue's lock. */
static void start_job(struct reloader *reloader)
{
    reloader->is_busy =
        !list_is_empty(&reloader->askers) && crew_post(reloader->crew, &reloader->job);
    if (!reloader->is_busy)
        tell(&reloader->askers, &(struct error){"cannot start a thread"});
}

static void run_job(void *context, void **own, struct list *job)
{
    (void)own;
    struct reloader *reloader = CONTAINER_OF(job, struct reloader, job);
    struct list askers;
    list_init(&askers);
    pthread_mutex_lock(&reloader->queue_lock);
    list_splice(&askers, &reloader->askers);
    pthread_mutex_unlock(&reloader->queue_lock);
    reload_for(context, &askers);
}

static void end_job(void *context, struct list *job)
{
    (void)context;
    struct reloader *reloader = CONTAINER_OF(job, struct reloader, job);
    pthread_mutex_lock(&reloader->queue_lock);
    start_job(reloader);
    pthread_mutex_unlock(&reloader->queue_lock);
}

bool reloader_init(struct server *server, const char *file)
{
    server->reloader = (struct reloader){
        .file = file,
        .crew = crew_create(&(struct crew_work){"reload", run_job, end_job, NULL, server}),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .queue_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    list_init(&server->reloader.askers);
    return server->reloader.crew != NULL;
}

void reloader_close(struct reloader *reloader)
{
    pthread_mutex_lock(&reloader->lock);
    reloader->is_closed = true;
    pthread_mutex_unlock(&reloader->lock);
}

/* ---- The command ---- */

static void write_reply(struct task *task, struct buffer *out)
{
    struct reload *reload = CONTAINER_OF(task, struct reload, task);
    if (reload->ok)
        resp_write_status(out, "OK");
    else
        call_fail(&(struct call){.out = out, .worker = task->errand.worker},
                  "ERR nothing was reloaded: %s", reload->error.message);
}

static void destroy(struct task *task)
{
    free(CONTAINER_OF(task, struct reload, task));
}

void command_reload(const struct call *call)
{
    struct reload *reload = calloc(1, sizeof *reload);
    if (!reload) {
        call_fail_memory(call);
        return;
    }
    reload->task = (struct task){.write = write_reply, .destroy = destroy};
    task_begin(&reload->task, call->client, call->replies);
    worker_expect(call->worker, &reload->task.errand);
    struct reloader *reloader = (struct reloader *)&call->worker->server->reloader;
    pthread_mutex_lock(&reloader->queue_lock);
    list_append(&reloader->askers, &reload->task.errand.request.link);
    if (!reloader->is_busy)
        start_job(reloader);
    pthread_mutex_unlock(&reloader->queue_lock);
}
