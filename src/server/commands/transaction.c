/*
 * MULTI and EXEC. The queued requests are kept as they were sent and run again as input, so the
 * replies of a large transaction stream out under the usual back-pressure.
 */
#include "server/commands/commands.h"

#include "server/client.h"
#include "server/worker.h"

void transaction_discard(struct transaction *transaction)
{
    buffer_free(&transaction->requests);
    buffer_free(&transaction->block.requests);
    buffer_free(&transaction->block.marks);
    *transaction = (struct transaction){0};
}

bool transaction_refuse_oversize(const struct call *call)
{
    struct transaction *transaction = &call->client->session.transaction;
    if (transaction->requests.size + call->raw.size <= MAX_TRANSACTION_SIZE)
        return false;
    transaction->aborted = true;
    tally_add(&call->worker->tally, METRIC_oversized_transactions, 1);
    call_fail(call, "ERR a transaction holds at most %d MB of commands",
              MAX_TRANSACTION_SIZE >> 20);
    return true;
}

void transaction_queue(const struct call *call)
{
    struct transaction *transaction = &call->client->session.transaction;
    if (transaction_refuse_oversize(call))
        return;
    buffer_append(&transaction->requests, call->raw);
    transaction->count++;
    if (transaction->requests.failed) {
        transaction->aborted = true;
        call_fail_memory(call);
    } else {
        resp_write_status(call->out, "QUEUED");
    }
}

static void begin(const struct call *call)
{
    struct transaction *transaction = &call->client->session.transaction;
    if (transaction->open)
        call_fail(call, "ERR MULTI calls can not be nested");
    else
        resp_write_status(call->out, "OK");
    transaction->open = true;
}

void transaction_replay(const struct call *call)
{
    struct session *session = &call->client->session;
    resp_write_array(call->out, session->transaction.count);
    session->replay = (struct spool){.bytes = session->transaction.requests};
    session->transaction.requests = (struct buffer){0};
}

static void execute(const struct call *call)
{
    struct transaction *transaction = &call->client->session.transaction;
    if (!transaction->open) {
        call_fail(call, "ERR EXEC without MULTI");
    } else if (transaction->aborted) {
        call_fail(call, "EXECABORT Transaction discarded because of previous errors.");
    } else {
        transaction_replay(call);
    }
    transaction_discard(transaction);
}

static void discard(const struct call *call)
{
    struct transaction *transaction = &call->client->session.transaction;
    if (transaction->open)
        resp_write_status(call->out, "OK");
    else
        call_fail(call, "ERR DISCARD without MULTI");
    transaction_discard(transaction);
}

const struct command transaction_commands[] = {
    {"MULTI", begin, 1, COMMAND_NOT_QUEUED, KEYS_NONE, "",
     .summary = "Queues the commands that follow."},
    {"EXEC", execute, 1, COMMAND_NOT_QUEUED, KEYS_NONE, "",
     .summary =
         "Runs the queued commands: Redis's as one transaction, then those on caches' keys."},
    {"DISCARD", discard, 1, COMMAND_NOT_QUEUED, KEYS_NONE, "",
     .summary = "Drops the queued commands."},
    {0},
};
