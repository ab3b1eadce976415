/* SW.REPORT: replies with one of the insight's reports, as JSON. */
#include "server/commands/commands.h"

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
