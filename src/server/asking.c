#include "server/asking.h"

#include "server/client.h"
#include "server/shared.h"

#include <stdlib.h>

/* On the insight's thread, which spares the worker the encoding. */
static void encode(struct insight_question *question)
{
    struct asking *asking = CONTAINER_OF(question, struct asking, question);
    if (question->answer &&
        !(asking->json = json_dumps(question->answer, JSON_COMPACT | JSON_REAL_PRECISION(10))))
        error_set(&question->error, "out of memory");
    json_decref(question->answer);
    task_finish(&asking->task);
}

static void destroy(struct task *task)
{
    struct asking *asking = CONTAINER_OF(task, struct asking, task);
    free(asking->json);
    free(asking);
}

bool asking_begin(struct client *client, struct replies *replies, const struct text *words,
                  size_t count, void (*write)(struct task *task, struct buffer *out),
                  struct error *error)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += words[i].size;
    if (count > ASKING_MAX_WORDS || size > ASKING_MAX_SIZE)
        return FAIL(error, "no report takes so many or such long arguments");
    struct asking *asking = calloc(1, sizeof *asking + size);
    if (!asking)
        return FAIL(error, "out of memory");
    char *end = asking->bytes;
    for (size_t i = 0; i < count; i++) {
        asking->words[i] = (struct text){end, words[i].size};
        end = mempcpy(end, words[i].data, words[i].size);
    }
    asking->task = (struct task){.write = write, .destroy = destroy};
    asking->question =
        (struct insight_question){.words = asking->words, .count = count, .done = encode};
    task_begin(&asking->task, client, replies);
    worker_expect(client->worker, &asking->task.errand);
    insight_ask(client->worker->server->insight, &asking->question);
    return true;
}
