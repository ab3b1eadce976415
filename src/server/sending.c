#include "server/sending.h"

#include "server/worker.h"

#include <event2/event.h>

enum {
    KEPT_OUTPUT_SIZE = 8 * WRITE_SIZE,
    HOLD_MS = 3,
    HOLD_SIZE = 16 << 10,
    HOLD_ERRANDS = 8, /* that the worker has open before it holds anything */
    STALL_MS = 100,
};

/* Takes a write's result, and returns how much the socket took. */
static size_t count_written(struct client *client, ssize_t size)
{
    if (size == CHANNEL_FAILED)
        client->session.end = SESSION_DROPPED;
    tally_add(&client->worker->tally, METRIC_total_net_output_bytes, MAX(size, 0));
    return (size_t)MAX(size, 0);
}

static size_t transmit(struct client *client, struct text bytes)
{
    return count_written(client, channel_write(&client->channel, bytes.data, bytes.size));
}

static size_t transmit_output(struct client *client, struct output *output)
{
    if (output->loan_count == 0)
        return transmit(client, buffer_text(&output->bytes));
    struct iovec pieces[OUTPUT_MAX_PIECES];
    size_t count = output_list(output, pieces);
    return count_written(client, channel_write_pieces(&client->channel, pieces, count));
}

void sending_resume(struct client *client)
{
    size_t sent = transmit(client, spool_text(&client->unsent));
    if (sent == 0)
        return;
    spool_take(&client->unsent, sent);
    client->stalled = false;
    if (spool_size(&client->unsent) > 0)
        client_set_timer(client, STALL_MS);
    else
        evtimer_del(client->timer);
}

static bool may_hold(const struct client *client)
{
    const struct worker *worker = client->worker;
    return client->session.read_bytes > 0 && worker->open_errands >= HOLD_ERRANDS &&
           worker->output.bytes.size <= HOLD_SIZE && client->hold != HOLD_OVER;
}

static void hold_output(struct client *client, struct output *output)
{
    output_settle(output, 0);
    buffer_append(&client->held, buffer_text(&output->bytes));
    if (client->held.failed)
        client->session.end = SESSION_DROPPED;
    if (client->hold == HOLD_NONE)
        client_set_timer(client, HOLD_MS);
    client->hold = HOLD_ON;
}

static void send_output(struct client *client, struct output *output)
{
    if (client->hold == HOLD_ON)
        evtimer_del(client->timer);
    client->hold = HOLD_NONE;
    buffer_free(&client->held);

    size_t sent = transmit_output(client, output);
    output_settle(output, sent);
    if (sent < output->bytes.size) {
        client->unsent = (struct spool){output->bytes, sent};
        output->bytes = (struct buffer){0};
        client_set_timer(client, STALL_MS);
    }
}

void sending_begin(struct client *client)
{
    buffer_append(&client->worker->output.bytes, buffer_text(&client->held));
    buffer_clear(&client->held);
}

void sending_end(struct client *client)
{
    struct output *output = &client->worker->output;
    if (output->bytes.failed)
        client->session.end = SESSION_DROPPED;
    if (output->bytes.size > 0 && client->session.end != SESSION_DROPPED)
        (may_hold(client) ? hold_output : send_output)(client, output);
    worker_end_read(client->worker);
    if (output->bytes.capacity > KEPT_OUTPUT_SIZE)
        buffer_free(&output->bytes);
    buffer_clear(&output->bytes);
}
