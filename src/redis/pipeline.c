#include "redis/pipeline.h"

#include "base/clock.h"
#include "net/alarm.h"
#include "net/tls.h"
#include "redis/command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    READ_SIZE = 64 << 10,
    KEPT_BUFFER_SIZE = 4 << 20,
    /* A server needs time for a large command after the last byte has left here. */
    DIGESTED_BYTES_PER_MS = 32 << 10,
};

struct pipeline {
    const struct redis_settings *settings;
    struct endpoint endpoint;
    pipeline_mourner *failed;
    pipeline_reader *tap;
    void (*hear)(void *context, struct text push);
    void *context;

    struct dial *dial;
    struct channel channel;
    struct event *socket_event, *flush_event, *timeout_event;
    short watched;
    bool paused, finishing, flushing;

    struct buffer input, output;
    size_t output_sent;
    uint64_t total_queued, total_sent;
    struct list exchanges;
    struct reply_scanner scanner; /* for the first exchange; none is missing before it starts */
    int64_t progress_ms;

    bool broken;
    struct error cause;
};

void pipeline_abort(struct pipeline *pipeline, const char *cause)
{
    if (pipeline->broken)
        return;
    pipeline->broken = true;
    error_set(&pipeline->cause, "%s", cause);
    alarm_ring(pipeline->flush_event);
}

static void abort_for_channel(struct pipeline *pipeline, ssize_t result)
{
    struct error cause = {"it closed the connection"};
    if (result == CHANNEL_FAILED)
        channel_explain(&pipeline->channel, &cause);
    pipeline_abort(pipeline, cause.message);
}

static struct exchange *oldest(const struct pipeline *pipeline)
{
    return LIST_FRONT(&pipeline->exchanges, struct exchange, link);
}

static void drop_front(struct buffer *buffer, size_t size)
{
    buffer_consume(buffer, size);
    if (buffer->size == 0 && buffer->capacity > KEPT_BUFFER_SIZE)
        buffer_free(buffer);
}

static void transmit(struct pipeline *pipeline)
{
    struct buffer *output = &pipeline->output;
    if (pipeline->broken || pipeline->output_sent == output->size)
        return;
    ssize_t count = channel_write(&pipeline->channel, output->data + pipeline->output_sent,
                                  output->size - pipeline->output_sent);
    if (count == CHANNEL_FAILED)
        abort_for_channel(pipeline, count);
    if (count <= 0)
        return;

    /* The kernel takes later commands even for a frozen server, so only the oldest counts. */
    if (oldest(pipeline) && pipeline->total_sent < oldest(pipeline)->end)
        pipeline->progress_ms = clock_now_ms();
    pipeline->total_sent += (size_t)count;
    pipeline->output_sent += (size_t)count;
    if (pipeline->output_sent >= output->size / 2) {
        drop_front(output, pipeline->output_sent);
        pipeline->output_sent = 0;
    }
}

static void deliver(struct pipeline *pipeline)
{
    struct text rest = buffer_text(&pipeline->input);
    if (pipeline->tap) {
        drop_front(&pipeline->input, pipeline->tap(pipeline->context, rest));
        return;
    }
    while (rest.size > 0 && !pipeline->broken) {
        struct exchange *exchange = oldest(pipeline);
        bool is_push = pipeline->hear && rest.data[0] == '>';
        if ((is_push || exchange) && pipeline->scanner.missing == 0)
            pipeline->scanner = (struct reply_scanner){.missing = is_push ? 1 : exchange->replies};
        enum reply_progress progress =
            is_push || exchange ? reply_scan(&pipeline->scanner, rest) : REPLY_INVALID;
        if (progress == REPLY_INVALID)
            pipeline_abort(pipeline, "it does not answer in the Redis protocol");
        if (progress != REPLY_WHOLE)
            break;
        struct text replies = {rest.data, pipeline->scanner.size};
        rest = (struct text){rest.data + replies.size, rest.size - replies.size};
        if (is_push) {
            pipeline->hear(pipeline->context, replies);
            continue;
        }
        list_remove(&exchange->link);
        exchange->answer(exchange, replies);
    }
    drop_front(&pipeline->input, pipeline->input.size - rest.size);
}

/* A server that turns a client away sends one error, however many commands it got. */
static void abort_for_farewell(struct pipeline *pipeline)
{
    struct text rest = buffer_text(&pipeline->input);
    struct reply farewell = reply_next(&rest);
    if (farewell.type == '-' && rest.size == 0)
        pipeline_abort(pipeline, REDIS_ERROR_SHOW(farewell));
}

static void receive(struct pipeline *pipeline)
{
    struct buffer *input = &pipeline->input;
    while (!pipeline->broken) {
        char *room = buffer_reserve(input, READ_SIZE);
        if (!room) {
            pipeline_abort(pipeline, "out of memory");
            return;
        }
        ssize_t count = channel_read(&pipeline->channel, room, input->capacity - input->size);
        if (count == CHANNEL_WAIT)
            return;
        if (count <= 0) {
            abort_for_farewell(pipeline);
            abort_for_channel(pipeline, count);
            return;
        }
        input->size += (size_t)count;
        pipeline->progress_ms = clock_now_ms();
        deliver(pipeline);
        if (!channel_has_buffered(&pipeline->channel))
            return;
    }
}

static int64_t allowed_ms(const struct pipeline *pipeline)
{
    const struct exchange *exchange = oldest(pipeline);
    return pipeline->settings->timeout_ms + exchange->patience_ms +
           (int64_t)((exchange->end - exchange->start) / DIGESTED_BYTES_PER_MS);
}

static void on_socket(int fd, short events, void *argument);

static bool watch(struct pipeline *pipeline)
{
    /* Never later than one timeout, so that an alarm set for a patient exchange suits the next. */
    if (oldest(pipeline) && !evtimer_pending(pipeline->timeout_event, NULL)) {
        int64_t left_ms = pipeline->progress_ms + allowed_ms(pipeline) - clock_now_ms();
        if (!alarm_set(pipeline->timeout_event, CLAMP(left_ms, 1, pipeline->settings->timeout_ms)))
            return false;
    }
    short events = channel_events(&pipeline->channel, !pipeline->paused, pipeline->output.size > 0);
    if (events == pipeline->watched)
        return true;
    pipeline->watched = events;
    event_del(pipeline->socket_event);
    event_assign(pipeline->socket_event, event_get_base(pipeline->flush_event),
                 pipeline->channel.fd, (short)(events | EV_PERSIST), on_socket, pipeline);
    return event_add(pipeline->socket_event, NULL) == 0;
}

/* Ends every callback. The pipeline may be gone afterwards. */
static void flush(struct pipeline *pipeline)
{
    if (pipeline->output.failed)
        pipeline_abort(pipeline, "out of memory");
    if (pipeline->channel.fd >= 0) {
        transmit(pipeline);
        if (pipeline->finishing && pipeline->output.size == 0)
            shutdown(pipeline->channel.fd, SHUT_WR);
        if (!pipeline->broken && !watch(pipeline))
            pipeline_abort(pipeline, "out of memory");
    }
    if (pipeline->broken) {
        struct error cause = pipeline->cause;
        pipeline->failed(pipeline->context, cause.message);
    }
}

static void on_flush(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    struct pipeline *pipeline = argument;
    pipeline->flushing = false;
    flush(pipeline);
}

static void on_socket(int fd, short events, void *argument)
{
    (void)fd;
    struct pipeline *pipeline = argument;
    if (events & channel_events(&pipeline->channel, true, false))
        receive(pipeline);
    flush(pipeline);
}

static bool is_overdue(const struct pipeline *pipeline, int64_t now_ms)
{
    return oldest(pipeline) && now_ms - pipeline->progress_ms >= allowed_ms(pipeline);
}

static void on_timeout(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    struct pipeline *pipeline = argument;
    int64_t now_ms = clock_now_ms();
    if (is_overdue(pipeline, now_ms)) {
        /* It may be this process that stood still. */
        receive(pipeline);
        transmit(pipeline);
    }
    if (is_overdue(pipeline, now_ms)) {
        struct error cause;
        error_set(&cause, "no answer within %" PRId64 " ms", allowed_ms(pipeline));
        pipeline_abort(pipeline, cause.message);
    }
    flush(pipeline);
}

static void on_dialled(void *context, int fd, const char *cause)
{
    struct pipeline *pipeline = context;
    const struct redis_settings *settings = pipeline->settings;
    const char *name = settings->tls_name ? settings->tls_name : pipeline->endpoint.host;
    pipeline->dial = NULL;
    pipeline->channel.fd = fd;
    pipeline->progress_ms = clock_now_ms();
    if (fd < 0)
        pipeline_abort(pipeline, cause);
    else if (settings->tls && !tls_connect(settings->tls, &pipeline->channel, name))
        pipeline_abort(pipeline, "out of memory");
    flush(pipeline);
}

struct pipeline *pipeline_open(struct event_base *base, const struct redis_settings *settings,
                               const struct endpoint *endpoint, pipeline_mourner *failed,
                               void *context)
{
    struct pipeline *pipeline = malloc(sizeof *pipeline);
    if (!pipeline)
        return NULL;
    *pipeline = (struct pipeline){
        .settings = settings,
        .endpoint = *endpoint,
        .failed = failed,
        .context = context,
        .channel.fd = -1,
        .socket_event = event_new(base, -1, 0, on_socket, pipeline),
        .flush_event = evtimer_new(base, on_flush, pipeline),
        .timeout_event = evtimer_new(base, on_timeout, pipeline),
    };
    list_init(&pipeline->exchanges);
    if (pipeline->socket_event && pipeline->flush_event && pipeline->timeout_event)
        pipeline->dial =
            dial_start(base, endpoint, settings->connect_timeout_ms, on_dialled, pipeline);
    if (pipeline->dial)
        return pipeline;
    pipeline_close(pipeline);
    return NULL;
}

void pipeline_listen(struct pipeline *pipeline, void (*hear)(void *context, struct text push))
{
    pipeline->hear = hear;
}

void pipeline_close(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    pipeline->broken = true;
    for (struct exchange *exchange; (exchange = oldest(pipeline));) {
        list_remove(&exchange->link);
        exchange->answer(exchange, (struct text){0});
    }
    dial_cancel(pipeline->dial);
    alarm_destroy(pipeline->socket_event);
    alarm_destroy(pipeline->flush_event);
    alarm_destroy(pipeline->timeout_event);
    channel_close(&pipeline->channel);
    buffer_free(&pipeline->input);
    buffer_free(&pipeline->output);
    free(pipeline);
}

struct buffer *pipeline_output(struct pipeline *pipeline)
{
    return &pipeline->output;
}

void pipeline_send(struct pipeline *pipeline, struct exchange *exchange)
{
    exchange->start = pipeline->total_queued;
    exchange->end = pipeline->total_sent + pipeline->output.size - pipeline->output_sent;
    pipeline->total_queued = exchange->end;
    if (!oldest(pipeline))
        pipeline->progress_ms = clock_now_ms();
    list_append(&pipeline->exchanges, &exchange->link);
    pipeline_flush(pipeline);
}

void pipeline_tap(struct pipeline *pipeline, pipeline_reader *read)
{
    pipeline->tap = read;
}

void pipeline_flush(struct pipeline *pipeline)
{
    if (!pipeline->flushing)
        alarm_ring(pipeline->flush_event);
    pipeline->flushing = true;
}

void pipeline_pause(struct pipeline *pipeline, bool paused)
{
    pipeline->paused = paused;
    pipeline_flush(pipeline);
}

void pipeline_finish(struct pipeline *pipeline)
{
    pipeline->finishing = true;
    pipeline_flush(pipeline);
}
