#include "redis/operations.h"

#include "lua_scripts.h"
#include "redis/bytes.h"
#include "redis/command.h"
#include "redis/record_format.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#define FOLLOW_COUNT "1024"

struct script {
    const char *sha1, *source;
};

#define SCRIPT(name) ((struct script){LUA_##name##_SHA1, LUA_##name##_SOURCE})
#define AS(type, pointer) CONTAINER_OF(pointer, struct type, op)

/* The keys and then the arguments follow. */
static void begin_script(const struct operation_writer *writer, struct script script,
                         size_t key_count, size_t argument_count)
{
    resp_write_array(writer->out, 3 + key_count + argument_count);
    resp_write_bulk(writer->out, writer->with_source ? TEXT("EVAL") : TEXT("EVALSHA"));
    resp_write_bulk(writer->out, text_of(writer->with_source ? script.source : script.sha1));
    redis_write_number(writer->out, (int64_t)key_count);
}

/* Scripts only compare and store these, as strings of 8 bytes. */
static void write_id(struct buffer *out, uint64_t id)
{
    char bytes[8];
    bytes_put(bytes, sizeof bytes, id);
    resp_write_bulk(out, (struct text){bytes, sizeof bytes});
}

static bool read_id(struct text *reply, uint64_t *id)
{
    struct text bytes = reply_next(reply).text;
    if (bytes.size == 8)
        *id = bytes_get(bytes.data, 8);
    return bytes.size == 8;
}

static void write_log_keys(const struct operation_writer *writer)
{
    resp_write_bulk(writer->out, blob_text(writer->keyspace->log));
    resp_write_bulk(writer->out, blob_text(writer->keyspace->state));
}

static void write_lease(const struct operation_writer *writer, const struct entry_op *lease)
{
    begin_script(writer, SCRIPT(LEASE), 1, 6);
    keyspace_write_entry(writer->keyspace, lease->key, writer->out);
    write_id(writer->out, lease->version);
    write_id(writer->out, lease->token);
    write_id(writer->out, lease->tag);
    write_id(writer->out, writer->identity);
    redis_write_number(writer->out, lease->lease_ms);
    redis_write_number(writer->out, lease->keep_value);
}

static void write_renew(const struct operation_writer *writer, const struct entry_op *renew)
{
    begin_script(writer, SCRIPT(RENEW), 1, 2);
    keyspace_write_entry(writer->keyspace, renew->key, writer->out);
    write_id(writer->out, renew->token);
    redis_write_number(writer->out, renew->lease_ms);
}

static void write_fill(const struct operation_writer *writer, const struct entry_op *fill)
{
    int64_t keep_ms =
        fill->value.kind == SHARED_NOTHING ? 0 : time_add(fill->value.life_ms, fill->grace_ms);
    begin_script(writer, SCRIPT(FILL), 1, 4);
    keyspace_write_entry(writer->keyspace, fill->key, writer->out);
    write_id(writer->out, fill->token);
    write_id(writer->out, fill->token + 1);
    redis_write_number(writer->out, keep_ms == TIME_NEVER ? -1 : MAX(keep_ms, 0));
    entry_format_write_body(writer->codec, fill, writer->out);
}

static void write_invalidate(const struct operation_writer *writer, const struct invalidate_op *op)
{
    size_t erased = op->erase ? op->count : 0, appended = op->append ? op->count : 0;
    begin_script(writer, SCRIPT(INVALIDATE), (op->append ? 2 : 0) + erased, 3 + erased + appended);
    if (op->append)
        write_log_keys(writer);
    for (size_t i = 0; i < erased; i++)
        keyspace_write_entry(writer->keyspace, op->keys[i].key, writer->out);
    write_id(writer->out, writer->identity);
    write_id(writer->out, op->token);
    redis_write_number(writer->out, (int64_t)erased);
    for (size_t i = 0; i < erased; i++)
        redis_write_number(writer->out, op->keys[i].window_ms);
    for (size_t i = 0; i < appended; i++) {
        struct log_record record = {.kind = RECORD_KEY,
                                    .sender = op->sender,
                                    .name = op->keys[i].key,
                                    .window_ms = op->keys[i].window_ms};
        record_format_write(&record, writer->out);
    }
}

static void write_state(const struct operation_writer *writer, const struct state_op *state)
{
    bool clear = state->op.kind == SHARED_CLEAR;
    begin_script(writer, clear ? SCRIPT(CLEAR) : SCRIPT(SYNC), 2,
                 (clear ? 5 : 4) + 2 * state->generation_count);
    write_log_keys(writer);
    write_id(writer->out, writer->identity);
    write_id(writer->out, state->token);
    if (clear) {
        struct log_record record = {.kind = RECORD_CLEAR,
                                    .sender = state->sender,
                                    .name = state->cache.size ? state->cache : TEXT(""),
                                    .window_ms = state->window_ms};
        resp_write_bulk(writer->out, record.name);
        redis_write_number(writer->out, state->window_ms);
        record_format_write(&record, writer->out);
    } else {
        redis_write_number(writer->out, state->repair);
        redis_write_number(writer->out, state->vouched ? (int64_t)state->vouched_clears : -1);
    }
    for (size_t i = 0; i < state->generation_count; i++) {
        resp_write_bulk(writer->out, state->generations[i].cache);
        write_id(writer->out, state->generations[i].claim);
    }
}

static bool read_state(struct state_op *state, struct text reply)
{
    if (reply_next(&reply).number != 4 + 3 * (int64_t)state->generation_count)
        return false;
    state->last.epoch = (uint64_t)reply_next(&reply).number;
    state->last.sequence = (uint64_t)reply_next(&reply).number;
    bool whole = read_id(&reply, &state->base);
    state->clears = (uint64_t)reply_next(&reply).number;
    for (size_t i = 0; whole && i < state->generation_count; i++) {
        whole = read_id(&reply, &state->generations[i].generation);
        state->generations[i].window_ms = reply_next(&reply).number;
        state->generations[i].has_lapsed = reply_next(&reply).number;
    }
    return whole;
}

static void write_follow(const struct operation_writer *writer, const struct follow_op *follow)
{
    char block[16], after[48];
    snprintf(block, sizeof block, "%d", FOLLOW_BLOCK_MS);
    snprintf(after, sizeof after, "%" PRIu64 "-%" PRIu64, follow->after.epoch,
             follow->after.sequence);
    REDIS_WRITE(writer->out, "XREAD", "COUNT", FOLLOW_COUNT, "BLOCK", block, "STREAMS",
                writer->keyspace->log->data, after);
}

static void write_witness(const struct operation_writer *writer, const struct witness_op *witness)
{
    begin_script(writer, SCRIPT(WITNESS), 1, 2);
    resp_write_bulk(writer->out, blob_text(writer->keyspace->witnesses[witness->index]));
    write_id(writer->out, writer->identity);
    redis_write_number(writer->out, witness->write ? (int64_t)witness->clears : -1);
}

static bool read_witness(struct witness_op *witness, struct text reply)
{
    if (reply_next(&reply).number != 2)
        return false;
    if (!witness->write) {
        witness->clears = (uint64_t)reply_next(&reply).number;
        witness->intact = reply_next(&reply).number;
    }
    return true;
}

static void write_roll(const struct operation_writer *writer, const struct roll_op *roll)
{
    begin_script(writer, SCRIPT(ROLL), 1, 2);
    resp_write_bulk(writer->out, blob_text(writer->keyspace->roll));
    write_id(writer->out, roll->member);
    redis_write_number(writer->out, roll->life_ms);
}

static void write_feed(const struct operation_writer *writer, const struct feed_op *feed)
{
    char name[24];
    snprintf(name, sizeof name, "%016" PRIx64, feed->feed);
    begin_script(writer, SCRIPT(FEED), 2, 8);
    write_log_keys(writer);
    write_id(writer->out, writer->identity);
    write_id(writer->out, feed->token);
    resp_write_bulk(writer->out, text_of(name));
    write_id(writer->out, feed->holder);
    redis_write_number(writer->out, feed->lease_ms);
    redis_write_number(writer->out, (int64_t)feed->epoch);
    redis_write_number(writer->out, feed->complete_ms);
    resp_write_bulk(writer->out, blob_text(feed->checkpoint));
}

static bool read_feed(struct feed_op *feed, struct text reply)
{
    if (reply_next(&reply).number != 5)
        return false;
    feed->held = reply_next(&reply).number;
    feed->epoch = (uint64_t)reply_next(&reply).number;
    feed->now_ms = reply_next(&reply).number;
    feed->complete_ms = reply_next(&reply).number;
    struct text stored = reply_next(&reply).text;
    return stored.size == 0 || (feed->stored = blob_copy(stored));
}

void operation_write(const struct operation_writer *writer, const struct shared_op *op)
{
    assert(op->kind != SHARED_GET);
    switch (op->kind) {
    case SHARED_GET:
        break;
    case SHARED_LEASE:
        write_lease(writer, AS(entry_op, op));
        break;
    case SHARED_RENEW:
        write_renew(writer, AS(entry_op, op));
        break;
    case SHARED_FILL:
        write_fill(writer, AS(entry_op, op));
        break;
    case SHARED_INVALIDATE:
        write_invalidate(writer, AS(invalidate_op, op));
        break;
    case SHARED_SYNC:
    case SHARED_CLEAR:
        write_state(writer, AS(state_op, op));
        break;
    case SHARED_FOLLOW:
        write_follow(writer, AS(follow_op, op));
        break;
    case SHARED_WITNESS:
        write_witness(writer, AS(witness_op, op));
        break;
    case SHARED_ROLL:
        write_roll(writer, AS(roll_op, op));
        break;
    case SHARED_FEED:
        write_feed(writer, AS(feed_op, op));
        break;
    case SHARED_DISCLAIM:
        resp_write_array(writer->out, 3);
        resp_write_string(writer->out, "HDEL");
        resp_write_bulk(writer->out, blob_text(writer->keyspace->state));
        resp_write_string(writer->out, "claims");
        break;
    }
}

enum shared_status operation_read(struct shared_op *op, struct text reply)
{
    struct reply head = reply_next(&(struct text){reply.data, reply.size});
    bool understood = head.type == ':';
    if (op->kind == SHARED_FOLLOW)
        understood = record_format_read_all(AS(follow_op, op), reply);
    else if (head.type == '_')
        return SHARED_REFUSED;
    else if (op->kind == SHARED_SYNC || op->kind == SHARED_CLEAR)
        understood = read_state(AS(state_op, op), reply);
    else if (op->kind == SHARED_WITNESS)
        understood = read_witness(AS(witness_op, op), reply);
    else if (op->kind == SHARED_FEED)
        understood = read_feed(AS(feed_op, op), reply);
    else if (op->kind == SHARED_LEASE)
        AS(entry_op, op)->window_ms = head.number;
    else if (op->kind == SHARED_ROLL)
        AS(roll_op, op)->nodes = (uint32_t)head.number;
    return understood ? SHARED_OK : SHARED_FAILED;
}

unsigned operation_write_gets(const struct operation_writer *writer, const struct list *ops,
                              unsigned count, bool apart)
{
    LIST_EACH(get, ops, struct entry_op, op.link) {
        if (apart || &get->op.link == ops->next) {
            resp_write_array(writer->out, 1 + (apart ? 1 : count));
            resp_write_bulk(writer->out, TEXT("MGET"));
        }
        keyspace_write_entry(writer->keyspace, get->key, writer->out);
    }
    REDIS_WRITE(writer->out, "TIME");
    return (apart ? count : 1) + 1;
}

int64_t operation_read_time_us(struct text reply)
{
    int64_t seconds, micros;
    if (reply_next(&reply).number != 2 || !text_to_integer(reply_next(&reply).text, &seconds) ||
        !text_to_integer(reply_next(&reply).text, &micros) || seconds < 0 || seconds > TIME_NEVER ||
        micros < 0 || micros >= 1000000)
        return -1;
    return seconds * 1000000 + micros;
}
