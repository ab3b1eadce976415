/* The insight's thread: its loop, its tick, and the questions put to it. */
#include "insight/parts.h"

#include "base/clock.h"
#include "base/thread.h"
#include "insight/history.h"
#include "insight/key_watch.h"
#include "insight/reports.h"
#include "insight/shards.h"
#include "insight/webhook.h"
#include "net/alarm.h"
#include "net/mailbox.h"

#include <stdatomic.h>
#include <stdlib.h>

void insight_visit_metrics(struct insight *insight, metric_visitor *visit, void *context)
{
    engine_visit_metrics(insight->options.engine, visit, context);
    insight->options.visit_server(insight->options.server, visit, context);
    if (insight->shards)
        shards_visit_metrics(insight->shards, visit, context);
}

void insight_take_sample(struct insight *insight)
{
    history_begin_sample(insight->history, clock_now_ms());
    insight_visit_metrics(insight, history_take, insight->history);
}

static void on_tick(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct insight *insight = context;
    insight_take_sample(insight);
    history_end_second(insight->history);
    key_watch_update(insight->keys);
    alerts_review(&insight->alerts, insight->history, &insight->config->alerts);
    if (insight->shards)
        shards_poll(insight->shards);
}

static void on_polled(void *context)
{
    struct insight *insight = context;
    LIST_EACH(question, &insight->awaiting_redis, struct insight_question, link) {
        list_remove(&question->link);
        report_answer(insight, question);
    }
}

static void take_question(struct insight *insight, struct insight_question *question)
{
    if (insight->shards && report_needs_redis(question) && shards_poll(insight->shards))
        list_append(&insight->awaiting_redis, &question->link);
    else
        report_answer(insight, question);
}

static void on_mail(void *context, struct list *questions)
{
    struct insight *insight = context;
    struct config *config = atomic_exchange(&insight->next_config, NULL);
    if (config) {
        config_free(insight->config);
        insight->config = config;
        key_watch_reload(insight->keys, config);
    }
    LIST_EACH(question, questions, struct insight_question, link)
        take_question(insight, question);
    list_init(questions);
    if (insight->stop_wanted)
        event_base_loopbreak(insight->base);
}

void insight_ask(struct insight *insight, struct insight_question *question)
{
    mailbox_post(insight->questions, &question->link);
}

void insight_reload(struct insight *insight, struct config *config)
{
    config_free(atomic_exchange(&insight->next_config, config_retain(config)));
    mailbox_wake(insight->questions);
}

static bool equip(struct insight *insight, struct error *error)
{
    if (!(insight->base = event_base_new()) ||
        !(insight->questions = mailbox_create(insight->base, on_mail, insight)) ||
        !(insight->tick = event_new(insight->base, -1, EV_PERSIST, on_tick, insight)) ||
        !alarm_set(insight->tick, 1000))
        return FAIL(error, "cannot make an event loop: %m");
    if (insight->config->redis.hosts.count > 0) {
        insight->shards =
            shards_create(insight->base, insight->options.config, on_polled, insight, error);
        if (!insight->shards)
            return false;
        insight->topology = shards_topology(insight->shards);
    }
    insight->history = history_create(clock_now_ms());
    insight->keys = key_watch_create(insight->base, insight->config);
    return (insight->history && insight->keys) || FAIL(error, "out of memory");
}

struct insight *insight_create(const struct insight_options *options, struct error *error)
{
    struct insight *insight = malloc(sizeof *insight);
    if (!insight) {
        error_set(error, "out of memory");
        return NULL;
    }
    *insight = (struct insight){.options = *options, .config = config_retain(options->config)};
    list_init(&insight->awaiting_redis);
    alerts_init(&insight->alerts, insight_announce, insight);
    if (equip(insight, error))
        return insight;
    insight_stop(insight);
    return NULL;
}

struct sampler *insight_add_sampler(struct insight *insight)
{
    return key_watch_add_sampler(insight->keys);
}

static void *run(void *argument)
{
    event_base_dispatch(((struct insight *)argument)->base);
    return NULL;
}

bool insight_start(struct insight *insight, struct error *error)
{
    insight->started = thread_start(&insight->thread, "sw-insight", run, insight);
    return insight->started || FAIL(error, "cannot start a thread: %m");
}

void insight_stop(struct insight *insight)
{
    if (!insight)
        return;
    if (insight->started) {
        insight->stop_wanted = true;
        mailbox_wake(insight->questions);
        pthread_join(insight->thread, NULL);
    }
    shards_destroy(insight->shards);
    webhook_stop(insight->webhook);
    alerts_free(&insight->alerts);
    history_destroy(insight->history);
    key_watch_destroy(insight->keys);
    alarm_destroy(insight->tick);
    mailbox_destroy(insight->questions);
    if (insight->base)
        event_base_free(insight->base);
    config_free(insight->next_config);
    config_free(insight->config);
    free(insight);
}
