/* SW.REPORT: asks the insight's thread, and replies with JSON. */
#include "server/commands/commands.h"

#include "server/client.h"
#include "server/shared.h"
#include "server/worker.h"

#include <stdlib.h>

enum {
    MAX_WORDS = 8,
    MAX_WORDS_SIZE = 4096,
};

struct asking {
    struct errand errand;
    struct pending pending;
    struct insight_question question;
    struct client *client; /* NULL once it has gone */
    bool is_answered;
    char *json; /* or NULL, with the question's error */
    struct text words[MAX_WORDS];
    char bytes[];
};

/* On the insight's thread, which spares the worker the encoding. */
static void encode(struct insight_question *question)
{
    struct asking *asking = CONTAINER_OF(question, struct asking, question);
    if (question->answer &&
        !(asking->json = json_dumps(question->answer, JSON_COMPACT | JSON_REAL_PRECISION(10))))
        error_set(&question->error, "out of memory");
    json_decref(question->answer);
    asking->errand.request.done(&asking->errand.request);
}

static void destroy(struct asking *asking)
{
    free(asking->json);
    free(asking);
}

static void answered(struct errand *errand)
{
    struct asking *asking = CONTAINER_OF(errand, struct asking, errand);
    asking->is_answered = true;
    if (asking->client)
        worker_schedule(errand->worker, asking->client);
    else
        destroy(asking);
}

static bool write_reply(struct pending *pending, struct buffer *out)
{
    struct asking *asking = CONTAINER_OF(pending, struct asking, pending);
    if (asking->is_answered && asking->json)
        resp_write_string(out, asking->json);
    else if (asking->is_answered)
        call_fail(&(struct call){.out = out, .worker = asking->errand.worker}, "ERR %s",
                  asking->question.error.message);
    return asking->is_answered;
}

static void release(struct pending *pending)
{
    struct asking *asking = CONTAINER_OF(pending, struct asking, pending);
    asking->client = NULL;
    if (asking->is_answered)
        destroy(asking);
}

void command_report(const struct call *call)
{
    static const struct pending_kind kind = {.write = write_reply, .release = release};
    size_t count = call->count - 1, size = 0;
    for (size_t i = 0; i < count; i++)
        size += call->words[i + 1].size;
    if (count > MAX_WORDS || size > MAX_WORDS_SIZE) {
        call_fail(call, "ERR no report takes so many or such long arguments");
        return;
    }
    struct asking *asking = calloc(1, sizeof *asking + size);
    if (!asking) {
        call_fail_memory(call);
        return;
    }
    char *end = asking->bytes;
    for (size_t i = 0; i < count; i++) {
        asking->words[i] = (struct text){end, call->words[i + 1].size};
        end = mempcpy(end, call->words[i + 1].data, call->words[i + 1].size);
    }
    asking->client = call->client;
    asking->pending = (struct pending){.kind = &kind, .size = sizeof *asking, .exclusive = true};
    asking->errand.answered = answered;
    asking->question =
        (struct insight_question){.words = asking->words, .count = count, .done = encode};
    replies_add(&call->client->session.replies, &asking->pending);
    worker_expect(call->worker, &asking->errand);
    insight_ask(call->worker->server->insight, &asking->question);
}
