/* SW.REPORT replies with one of the insight's reports, as JSON. SW.SCANNED adds to one. */
#include "server/commands/commands.h"

#include "core/key.h"
#include "server/asking.h"

static void write_reply(struct task *task, struct buffer *out)
{
    const struct asking *asking = CONTAINER_OF(task, struct asking, task);
    if (asking->json)
        resp_write_string(out, asking->json);
    else
        call_fail(&(struct call){.out = out, .worker = task->errand.worker}, "ERR %s",
                  asking->question.error.message);
}

void command_report(const struct call *call)
{
    struct error error;
    if (!asking_begin(call->client, call->replies, call->words + 1, call->count - 1, write_reply,
                      &error))
        call_fail(call, "ERR %s", error.message);
}

void command_scanned(const struct call *call)
{
    const struct text *words = call->words;
    char text[KEY_MAX_SIZE] = {0};
    size_t size = 0;
    int64_t bytes = 0, elements = 0;
    if (call->count > 1) {
        if (call->count != 5 || words[1].size > sizeof text - BIG_KEY_TYPE_SIZE ||
            words[2].size >= BIG_KEY_TYPE_SIZE || !text_to_integer(words[3], &bytes) ||
            !text_to_integer(words[4], &elements) || bytes < 0 || elements < 0) {
            call_fail(call, "ERR SW.SCANNED takes a key, a type and two counts, or nothing");
            return;
        }
        memcpy(text, words[2].data, words[2].size);
        memcpy(text + BIG_KEY_TYPE_SIZE, words[1].data, words[1].size);
        size = BIG_KEY_TYPE_SIZE + words[1].size;
    }
    sampler_add(call->worker->sampler, SAMPLE_SCANNED, (uint32_t)MIN(elements, UINT32_MAX),
                (struct text){text, size}, (size_t)bytes);
    resp_write_status(call->out, "OK");
}
