#include "server/session.h"

#include "base/clock.h"
#include "server/client.h"
#include "server/commands/commands.h"
#include "server/shared.h"
#include "server/worker.h"

void session_init(struct client *client)
{
    list_init(&client->session.replies.queue);
    traffic_init(&client->session.traffic);
    session_reset(client);
}

void session_reset(struct client *client)
{
    struct session *session = &client->session;
    if (session->name)
        roster_rename(client, &session->name, NULL);
    session->identity = 0;
    transaction_discard(&session->transaction);
    session->authenticated = !client->worker->view->password.required;
    session->resp3 = false;
    session->silence = SILENCE_NONE;
    session->database = 0;
}

void session_free(struct session *session)
{
    transaction_discard(&session->transaction);
    blob_release(session->name);
    blob_release(session->library_name);
    blob_release(session->library_version);
    spool_free(&session->replay);
    replies_clear(&session->replies);
    traffic_free(&session->traffic);
    aside_session_free(&session->aside);
}

ALWAYS_INLINE struct buffer *session_make_room(struct client *client)
{
    struct session *session = &client->session;
    struct buffer *output = &client->worker->output.bytes;
    if (replies_last(&session->replies)) {
        list_remove(&client->schedule_link);
        replies_drain(&session->replies, output, WRITE_SIZE);
    }
    if (output->size >= WRITE_SIZE)
        return NULL;
    struct pending *last = replies_last(&session->replies);
    if (!last)
        return output;
    size_t held = session->replies.size + last->following.size + session->read_bytes +
                  session->traffic.held_bytes - session->traffic.pushes.size;
    return last->exclusive || held >= WINDOW_SIZE ? NULL : &last->following;
}

static struct call call_of(struct client *client, struct buffer *out)
{
    return (struct call){.client = client,
                         .worker = client->worker,
                         .out = out,
                         .replies = &client->session.replies,
                         .resp3 = client->session.resp3};
}

/* A web page can make a browser post to this port, with commands in the body. */
static bool drop_if_browser(const struct call *call)
{
    if (!text_is(call->words[0], "POST") && !text_is(call->words[0], "Host:"))
        return false;
    call->client->session.end = SESSION_DROPPED;
    if (tally_add(&call->worker->tally, METRIC_browser_requests, 1) == 1)
        log_write(&call->worker->server->log, LOG_LEVEL_WARNING,
                  "closed a connection that sent HTTP to the Redis port; a web page may be trying "
                  "to reach this node");
    return true;
}

bool session_is_throttled(struct client *client)
{
    struct session *session = &client->session;
    struct worker *worker = client->worker;
    struct throttle *throttle = worker->server->throttle;
    double rate = worker->view->config->client_rate;
    if (rate == 0)
        return false;
    if (!session->identity)
        session->identity =
            throttle_identify(throttle, blob_text(session->name), client->channel.fd);
    if (throttle_take(throttle, session->identity, rate, worker->now_ms))
        return false;
    tally_add(&worker->tally, METRIC_throttled_requests, 1);
    return true;
}

/* An invalidation is never refused, since its row has changed already. */
static bool is_throttled(const struct call *call)
{
    const struct session *session = &call->client->session;
    return (!call->command || call->command->flags & COMMAND_READS) && !session->resumed &&
           spool_size(&session->replay) == 0 && session_is_throttled(call->client);
}

/* Answers a call that may not run, and returns whether it did. */
static inline bool refuse(const struct call *call)
{
    const struct command *command = call->command;
    if (!command && drop_if_browser(call))
        return true;
    if (!call->client->session.authenticated && !(command && command->flags & COMMAND_NO_AUTH))
        call_fail(call, "NOAUTH Authentication required.");
    else if (call->worker->view->config->client_rate > 0 && is_throttled(call))
        call_fail(call, "OVERLOADED this client is over its client_rate of %g/s",
                  call->worker->view->config->client_rate);
    else
        return false;
    return true;
}

/* A read tries memory first, and meets the proxy only if that misses. */
static inline bool is_proxied(const struct call *call)
{
    const struct session *session = &call->client->session;
    if (!call->worker->proxy)
        return !call->command && proxy_take_alone(call);
    if (call->command && call->command->flags & COMMAND_READS && !session->transaction.open &&
        traffic_is_plain(&session->traffic) && call->worker->view->uses_memory)
        return false;
    return proxy_take(call);
}

static ALWAYS_INLINE void serve(const struct call *call)
{
    struct transaction *transaction = &call->client->session.transaction;
    if (is_proxied(call)) {
        return;
    } else if (!call->command || !command_accepts(call->command, call->count)) {
        call_fail_unfit(call);
        transaction->aborted = transaction->open;
    } else if (transaction->open && !(call->command->flags & COMMAND_NOT_QUEUED)) {
        transaction_queue(call);
    } else {
        call->command->run(call);
    }
}

static ALWAYS_INLINE void dispatch(const struct call *call)
{
    struct transaction *transaction = &call->client->session.transaction;
    bool reads = call->command && call->command->flags & COMMAND_READS;
    if (refuse(call))
        transaction->aborted = transaction->open;
    else if (!reads && call->worker->view->config->aside_count > 0)
        aside_run(call, serve);
    else
        serve(call);
}

static void dispatch_in_silence(const struct call *call)
{
    struct session *session = &call->client->session;
    if (session->silence == SILENCE_SPENT && spool_size(&session->replay) == 0)
        session->silence = SILENCE_NONE;
    if (session->silence == SILENCE_NONE ||
        (call->command && call->command->flags & COMMAND_HEARD)) {
        dispatch(call);
        return;
    }
    proxy_run_silently(call, dispatch);
    if (session->silence == SILENCE_NEXT && !session->postponed)
        session->silence = SILENCE_SPENT;
}

/* Finds each request's command, and starts to fetch the entries that they will read. */
static void prepare(struct worker *worker, const struct command **commands, uint64_t *hashes)
{
    const struct resp_pipeline *pipeline = &worker->pipeline;
    struct text keys[RESP_PIPELINE_REQUESTS];
    size_t key_count = 0;
    for (size_t i = 0; i < pipeline->count; i++) {
        const struct resp_request *request = &pipeline->requests[i];
        commands[i] = command_find(&worker->server->commands, request->words, request->count);
        if (command_reads_one_key(commands[i], request->count))
            keys[key_count++] = request->words[1];
    }
    if (key_count > 0 && worker->view->uses_memory)
        hit_prefetch(worker_reader(worker), keys, key_count, hashes);
}

/* If the whole pipeline was reads that memory answered, tells the engine the time that each took.
 */
static void note_hit_time(struct client *client, const struct command **commands, int64_t began_ns)
{
    uint64_t time_ns = (uint64_t)(clock_stopwatch_ns() - began_ns);
    struct worker *worker = client->worker;
    const struct resp_pipeline *pipeline = &worker->pipeline;
    const struct session *session = &client->session;
    worker->timed_ms = worker->now_ms;
    bool all_hit = pipeline->count > 0 && !replies_last(&session->replies) &&
                   session->authenticated && !session->transaction.open;
    for (size_t i = 0; all_hit && i < pipeline->count; i++)
        all_hit =
            commands[i] && commands[i]->flags & COMMAND_READS && pipeline->requests[i].count > 1;
    if (all_hit)
        engine_note_hit_time(worker->server->engine, pipeline->requests[0].words[1],
                             time_ns / pipeline->count);
}

/* Runs the parsed requests for as long as there is room, and returns how many bytes they were. */
static size_t run_pipeline(struct client *client, struct buffer *out)
{
    struct worker *worker = client->worker;
    struct session *session = &client->session;
    const struct command *commands[RESP_PIPELINE_REQUESTS];
    uint64_t hashes[RESP_PIPELINE_REQUESTS] = {0};
    int64_t began_ns =
        worker->now_ms - worker->timed_ms >= HIT_TIMING_PAUSE_MS ? clock_stopwatch_ns() : 0;
    prepare(worker, commands, hashes);

    size_t used = 0, next_hash = 0, replay_size = session->replay.bytes.size;
    bool authenticated = session->authenticated;
    for (size_t i = 0; i < worker->pipeline.count && out; i++) {
        const struct resp_request *request = &worker->pipeline.requests[i];
        used += request->raw.size;
        if (request->count == 0)
            continue;
        struct call call = call_of(client, out);
        call.command = commands[i];
        call.words = request->words;
        call.count = request->count;
        call.raw = request->raw;
        if (command_reads_one_key(call.command, call.count))
            call.hash = hashes[next_hash++];
        tally_add(&worker->tally, METRIC_total_commands_processed,
                  replay_size == 0 && !session->resumed);
        if (session->silence == SILENCE_NONE)
            dispatch(&call);
        else
            dispatch_in_silence(&call);
        session->resumed = session->postponed;
        if (session->postponed)
            return used - request->raw.size;
        if (session->end != SESSION_OPEN || session->replay.bytes.size != replay_size ||
            session->authenticated != authenticated)
            break;
        out = session_make_room(client);
    }
    if (began_ns && out)
        note_hit_time(client, commands, began_ns);
    return used;
}

/* The rest of the input cannot be told into requests, so the connection ends. */
static void refuse_input(const struct call *call, enum resp_request_status status)
{
    struct session *session = &call->client->session;
    if (status == RESP_REQUEST_NO_MEMORY)
        call_fail_memory(call);
    else if (status == RESP_REQUEST_MALFORMED)
        call_fail(call, "ERR Protocol error: %s", call->worker->pipeline.error);
    else if (session->authenticated)
        call_fail(call, "ERR Protocol error: a request is over %d MB", MAX_REQUEST_SIZE >> 20);
    else
        call_fail(call, "NOAUTH Authentication required for a request over %d KB.",
                  MAX_ANONYMOUS_REQUEST_SIZE >> 10);
    tally_add(&call->worker->tally, METRIC_protocol_errors, 1);
    session->end = SESSION_QUIT;
}

enum session_need session_need_without_room(const struct client *client)
{
    bool is_full = client->worker->output.bytes.size >= WRITE_SIZE;
    return is_full ? SESSION_NEEDS_WRITE : SESSION_NEEDS_ANSWERS;
}

enum session_need session_run(struct client *client, struct text *input)
{
    struct session *session = &client->session;
    struct worker *worker = client->worker;
    session->postponed = false;
    traffic_resume(&session->traffic);
    for (struct buffer *out; !session->postponed && (out = session_make_room(client));) {
        bool replaying = spool_size(&session->replay) > 0;
        if (session->traffic.pushes.size > 0 && !replaying)
            traffic_take_pushes(&session->traffic, out);
        struct text source = replaying ? spool_text(&session->replay) : *input;
        if (source.size == 0 || session->end != SESSION_OPEN)
            return SESSION_NEEDS_INPUT;

        size_t max_size = session->authenticated ? MAX_REQUEST_SIZE : MAX_ANONYMOUS_REQUEST_SIZE;
        enum resp_request_status status =
            resp_parse_pipeline(&worker->pipeline, source, max_size, &session->progress);
        if (status == RESP_REQUEST_UNFINISHED)
            return SESSION_NEEDS_INPUT;
        if (status != RESP_REQUEST_READY) {
            struct call call = call_of(client, out);
            refuse_input(&call, status);
            continue;
        }

        size_t used = run_pipeline(client, out);
        if (replaying)
            spool_take(&session->replay, used);
        else
            *input = (struct text){input->data + used, input->size - used};
    }
    return session_need_without_room(client);
}
