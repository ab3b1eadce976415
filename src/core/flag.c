#include "core/flag.h"

#include "core/answer.h"
#include "core/node.h"

void flag_answer_when_set(struct core *core, struct request *request)
{
    if (core->flag.is_set) {
        answer_give(request, (struct answer){0}, NULL);
        return;
    }
    list_remove(&request->link);
    list_append(&core->flag.requests, &request->link);
    core->flag.failed = false;
}

enum flag_write flag_run(struct core *core)
{
    struct flag *flag = &core->flag;
    bool is_needed =
        core->outbox.undelivered > 0 || core->outbox.doubt || !list_is_empty(&flag->requests);
    if (flag->writing != FLAG_LEAVE || is_needed == flag->is_set || flag->failed)
        return FLAG_LEAVE;
    flag->is_set = false;
    flag->writing = is_needed ? FLAG_SET : FLAG_UNSET;
    return flag->writing;
}

void flag_written(struct core *core, const struct error *failure)
{
    struct flag *flag = &core->flag;
    bool was_setting = flag->writing == FLAG_SET;
    flag->writing = FLAG_LEAVE;
    if (!was_setting)
        return; /* a flag that stays set by mistake costs only a needless clear */

    flag->is_set = !failure;
    flag->failed = failure != NULL;
    struct error error;
    if (failure)
        error_set(&error, "Redis did not take the invalidation, and %s", failure->message);
    LIST_EACH(request, &flag->requests, struct request, link) {
        if (failure)
            answer_failure(NULL, request, ANSWER_UNAVAILABLE, error.message);
        else
            answer_give(request, (struct answer){0}, NULL);
    }
}
