/*
 * A command that must wait becomes a `struct lookup`. Its keys pass through a ring of parts: begun
 * in order while the client's window has room, answered in any order, gathered in order. So even a
 * huge MGET has a bounded number of values in flight. For the client's worker only.
 */
#include "server/lookup.h"

#include "server/client.h"
#include "server/shared.h"
#include "server/worker.h"

#include <stdlib.h>

enum {
    PREFETCHED_KEYS = 32,
    LEAST_CHARGE = WINDOW_SIZE / MAX_OPEN_READS,
};

/* What a command wants, and how far it has got. */
struct plan {
    enum request_kind kind;
    answer_writer *write; /* NULL to count */
    size_t key_count;
    size_t gathered, found;
    bool copies; /* the keys are of aside caches */
};

struct part {
    struct errand errand;
    struct lookup *lookup;
    struct size_guess *guess; /* for the key's cache, if this is a read */
    size_t charge;            /* its share of the session's read_bytes */
    size_t value_size;        /* and of its value_bytes */
    bool open;
};

struct lookup {
    struct pending pending;
    struct call call; /* with its own copy of the words; `client` is NULL once released */
    struct plan plan;
    size_t begun, open;
    struct buffer reply;
    size_t gathered_size; /* of the values that went into it, which stay in value_bytes */
    bool failed;          /* `reply` is an error */
    size_t part_count;
    struct part parts[];
};

static inline void gather(const struct call *call, struct plan *plan, const struct answer *answer)
{
    if (plan->write)
        plan->write(call, answer);
    plan->found += answer->status == ANSWER_OK;
}

static ALWAYS_INLINE bool find(const struct call *call, bool copies, struct text key, uint64_t hash,
                               struct answer *answer)
{
    return copies ? aside_find(call, key, hash, answer)
                  : worker_find(call->worker, key, hash, answer);
}

/* ---- Beginning keys ---- */

static void set_charge(struct part *part, size_t size)
{
    struct session *session = &part->lookup->call.client->session;
    session->read_bytes = session->read_bytes - part->charge + size;
    part->charge = size;
    const struct blob *value = size > 0 && !part->open ? part->errand.request.storage : NULL;
    size_t value_size = value ? value->size / value->owners : 0; /* a flight's readers share it */
    session->value_bytes = session->value_bytes - part->value_size + value_size;
    part->value_size = value_size;
}

static void improve_guess(struct size_guess *guess, const struct answer *answer)
{
    guess->caution -= guess->caution / 32;
    if (answer->status == ANSWER_OK)
        guess->recent = MAX(answer->value.size, guess->recent - guess->recent / 32);
}

static void on_answered(struct errand *errand)
{
    struct part *part = CONTAINER_OF(errand, struct part, errand);
    struct lookup *lookup = part->lookup;
    part->open = false;
    lookup->open--;
    const struct answer *answer = &errand->request.answer;
    if (part->guess)
        improve_guess(part->guess, answer);

    if (lookup->call.client) {
        set_charge(part, MAX(answer->value.size, LEAST_CHARGE));
        worker_schedule(errand->worker, lookup->call.client);
        return;
    }
    blob_release(errand->request.storage);
    if (lookup->open == 0)
        free(lookup);
}

/* The value is copied, because an earlier key keeps it waiting. */
static bool answer_from_memory(struct part *part)
{
    struct worker *worker = part->lookup->call.worker;
    struct request *request = &part->errand.request;
    struct hit_reader *reader = worker_reader(worker);
    uint64_t hash = hit_hash(reader, request->key);
    if (!find(&part->lookup->call, part->lookup->plan.copies, request->key, hash, &request->answer))
        return false;
    request->storage = blob_copy(part->lookup->plan.write ? request->answer.value : TEXT(""));
    request->answer.value = blob_text(request->storage);
    if (!request->storage)
        request->answer = (struct answer){ANSWER_OVERLOADED, .value = TEXT("out of memory")};
    set_charge(part, request->answer.value.size);
    return true;
}

static void ask_engine(struct part *part)
{
    struct worker *worker = part->lookup->call.worker;
    struct request *request = &part->errand.request;
    size_t expected = 0;
    bool copies = part->lookup->plan.copies;
    if (copies) {
        part->guess = &worker->aside_guess;
    } else if (request->kind == REQUEST_READ) {
        struct key_params params;
        const struct cache_config *cache = key_route(worker->view->router, request->key, &params);
        if (!cache) {
            request->answer.status = ANSWER_NO_CACHE;
            return;
        }
        part->guess = &worker->guesses[cache - worker->view->config->caches];
    }
    if (part->guess)
        expected = MAX(part->guess->recent, part->guess->caution);
    part->open = true;
    part->lookup->open++;
    if (!copies)
        worker_send(worker, &part->errand);
    else if (aside_fetch(&part->lookup->call, &part->errand))
        expected = 0;
    set_charge(part, MAX(expected, LEAST_CHARGE));
}

/* `missed` says that memory has just been searched for the next key. */
static void begin_keys(struct lookup *lookup, bool missed)
{
    const struct plan *plan = &lookup->plan;
    const struct session *session = &lookup->call.client->session;
    while (lookup->begun < MIN(plan->key_count, plan->gathered + lookup->part_count) &&
           session->read_bytes < WINDOW_SIZE) {
        struct part *part = &lookup->parts[lookup->begun % lookup->part_count];
        struct request request = {.kind = plan->kind, .key = lookup->call.words[++lookup->begun]};
        *part = (struct part){.errand = {request, .answered = on_answered}, .lookup = lookup};
        if (plan->kind != REQUEST_READ || missed || !answer_from_memory(part))
            ask_engine(part);
        missed = false;
    }
    lookup->pending.exclusive = lookup->begun < plan->key_count;
    if (plan->kind != REQUEST_READ)
        worker_submit(lookup->call.worker);
}

/* ---- Gathering answers ---- */

static void write_failure(const struct call *call, const struct request *request)
{
    const struct answer *answer = &request->answer;
    if (answer->status == ANSWER_REFUSED)
        call_fail(call, "%.*s", (int)answer->value.size, answer->value.data);
    else if (answer->status != ANSWER_NO_CACHE)
        call_fail(call, "%s %.*s", answer_error_name(answer->status), (int)answer->value.size,
                  answer->value.data);
    else if (request->kind == REQUEST_CLEAR)
        call_fail(call, "ERR no cache is named '%s'", TEXT_SHOW(request->key));
    else if (call->worker->view->config->aside_count > 0) /* it may be a sensitive one's */
        call_fail(call, "ERR the key fits the pattern of no cache that has an origin");
    else
        call_fail(call, "ERR key '%s' fits no cache's pattern", TEXT_SHOW(request->key));
}

static void gather_part(struct lookup *lookup, struct part *part)
{
    const struct call *call = &lookup->call;
    struct request *request = &part->errand.request;
    /* MGET takes a key of another type for a missing one. */
    if (request->answer.status == ANSWER_REFUSED && call->command->keys == KEYS_ALL &&
        text_is_between(request->answer.value, TEXT("WRONGTYPE"), TEXT("")))
        request->answer.status = ANSWER_ABSENT;
    enum answer_status status = request->answer.status;
    if (lookup->plan.copies && status == ANSWER_ABSENT)
        aside_note_nil(call, request->key);
    if (!lookup->failed && (status == ANSWER_OK || status == ANSWER_ABSENT)) {
        gather(call, &lookup->plan, &request->answer);
        lookup->failed = call->out == &lookup->reply && call_refuse_oversize(call, 0);
    } else if (!lookup->failed) {
        lookup->failed = true;
        buffer_clear(&lookup->reply);
        write_failure(call, request);
    }
    if (lookup->plan.write && !lookup->failed) {
        lookup->gathered_size += request->answer.value.size;
        call->client->session.value_bytes += request->answer.value.size;
    }
    blob_release(request->storage);
    set_charge(part, 0);
    lookup->plan.gathered++;
}

static bool write_pending(struct pending *pending, struct buffer *out)
{
    struct lookup *lookup = CONTAINER_OF(pending, struct lookup, pending);
    struct plan *plan = &lookup->plan;
    /* A lone key's reply is whole at once, and needs no stop on its way. */
    lookup->call.out = plan->key_count == 1 && lookup->reply.size == 0 ? out : &lookup->reply;
    while (plan->gathered < plan->key_count && !(lookup->failed && plan->kind == REQUEST_READ)) {
        struct part *part = &lookup->parts[plan->gathered % lookup->part_count];
        if (pending->exclusive && (plan->gathered == lookup->begun || part->open))
            begin_keys(lookup, false);
        if (part->open)
            return false;
        gather_part(lookup, part);
    }
    buffer_append(out, buffer_text(&lookup->reply));
    out->failed |= lookup->reply.failed;
    if (!plan->write && !lookup->failed)
        resp_write_integer(out, (int64_t)plan->found);
    return true;
}

/* The engine cancels nothing, so the last open part frees a lookup that is no longer wanted. */
static void release_pending(struct pending *pending)
{
    struct lookup *lookup = CONTAINER_OF(pending, struct lookup, pending);
    for (size_t i = lookup->plan.gathered; i < lookup->begun; i++) {
        struct part *part = &lookup->parts[i % lookup->part_count];
        set_charge(part, 0);
        if (!part->open)
            blob_release(part->errand.request.storage);
    }
    lookup->call.client->session.value_bytes -= lookup->gathered_size;
    buffer_free(&lookup->reply);
    lookup->call.client = NULL;
    if (lookup->open == 0)
        free(lookup);
}

/* Goes on later from where `plan` has got to. The reply so far begins at `start` in call->out. */
static void defer(const struct call *call, const struct plan *plan, size_t start)
{
    static const struct pending_kind kind = {write_pending, release_pending};
    size_t part_count = MIN(plan->key_count - plan->gathered, MAX_OPEN_READS);
    size_t size = sizeof(struct lookup) + part_count * sizeof(struct part) +
                  call->count * sizeof(struct text) + call->raw.size;
    struct text begun = {buffer_text(call->out).data + start, call->out->size - start};
    call->out->size = start;
    struct lookup *lookup = malloc(size);
    if (!lookup) {
        call_fail_memory(call);
        return;
    }
    *lookup = (struct lookup){.pending = {.kind = &kind, .size = size + begun.size},
                              .call = *call,
                              .plan = *plan,
                              .begun = plan->gathered,
                              .part_count = part_count};
    buffer_append(&lookup->reply, begun);

    struct text *words = (struct text *)(void *)(lookup->parts + part_count);
    char *bytes = (char *)(words + call->count);
    for (size_t i = 0; i < call->count; i++) {
        words[i] = (struct text){bytes, call->words[i].size};
        bytes = mempcpy(bytes, call->words[i].data, call->words[i].size);
    }
    lookup->call.words = words;
    lookup->call.raw = TEXT("");
    replies_add(call->replies, &lookup->pending);
    begin_keys(lookup, true);
}

/* If some key is Redis's, the proxy starts afresh. Otherwise it leaves the output as it is. */
static void miss(const struct call *call, const struct plan *plan, size_t start)
{
    size_t end = call->out->size;
    call->out->size = start;
    enum aside_verdict verdict = plan->copies ? aside_judge_read(call) : ASIDE_NOT_MINE;
    if (verdict == ASIDE_POSTPONED ||
        (verdict == ASIDE_NOT_MINE && call->worker->proxy && proxy_take_read(call)))
        return;
    call->out->size = end;
    struct plan rest = *plan;
    rest.copies = verdict == ASIDE_READS;
    defer(call, &rest, start);
}

static inline bool may_read_copies(const struct call *call)
{
    return call->worker->view->config->aside_count > 0 && call->command->flags & COMMAND_COPIES;
}

/* ---- The hit path ---- */

static ALWAYS_INLINE void read_key(const struct call *call, answer_writer *write_hit,
                                   answer_writer *write)
{
    struct answer answer;
    if (find(call, false, call->words[1], call->hash, &answer) ||
        (may_read_copies(call) && find(call, true, call->words[1], call->hash, &answer)))
        write_hit(call, &answer);
    else
        miss(call, &(struct plan){REQUEST_READ, write, 1, .copies = may_read_copies(call)},
             call->out->size);
}

void lookup_one(const struct call *call, answer_writer *write)
{
    read_key(call, write, write);
}

ALWAYS_INLINE void lookup_write_value(const struct call *call, const struct answer *answer)
{
    if (answer->status == ANSWER_OK)
        resp_write_bulk(call->out, answer->value);
    else
        resp_write_nil(call->out, call->resp3);
}

/* For an answer that lies in the memory tier. TLS has to copy it anyway. */
static ALWAYS_INLINE void lend_value(const struct call *call, const struct answer *answer)
{
    struct output *output = &call->worker->output;
    if (answer->value.size < OUTPUT_LOAN_SIZE || call->out != &output->bytes ||
        call->client->channel.tls) {
        lookup_write_value(call, answer);
        return;
    }
    buffer_reserve(call->out, RESP_HEAD_SIZE + answer->value.size + 2);
    resp_write_head(call->out, '$', (int64_t)answer->value.size);
    output_borrow(output, answer->value);
    buffer_append(call->out, TEXT("\r\n"));
}

void lookup_value(const struct call *call)
{
    read_key(call, lend_value, lookup_write_value);
}

static inline void read_keys(const struct call *call, answer_writer *write, size_t start)
{
    struct plan plan = {REQUEST_READ, write, .key_count = call->count - 1};
    struct hit_reader *reader = worker_reader(call->worker);
    const struct text *keys = call->words + 1;
    uint64_t hashes[PREFETCHED_KEYS];
    for (size_t i = 0; i < plan.key_count; plan.gathered = ++i) {
        if (i % PREFETCHED_KEYS == 0)
            hit_prefetch(reader, keys + i, MIN(plan.key_count - i, PREFETCHED_KEYS), hashes);
        struct answer answer;
        uint64_t hash = hashes[i % PREFETCHED_KEYS];
        bool is_found = find(call, plan.copies, keys[i], hash, &answer);
        /* The first key says which kind they are; a mixture goes to the proxy. */
        if (!is_found && i == 0 && (plan.copies = may_read_copies(call)))
            is_found = find(call, true, keys[i], hash, &answer);
        if (!is_found) {
            miss(call, &plan, start);
            return;
        }
        gather(call, &plan, &answer);
        if (call_refuse_oversize(call, start))
            return;
    }
    if (!write)
        resp_write_integer(call->out, (int64_t)plan.found);
}

void lookup_each(const struct call *call, answer_writer *write)
{
    size_t start = call->out->size;
    resp_write_array(call->out, call->count - 1);
    read_keys(call, write, start);
}

void lookup_count(const struct call *call, enum request_kind kind)
{
    if (kind == REQUEST_READ)
        read_keys(call, NULL, call->out->size);
    else
        defer(call, &(struct plan){kind, .key_count = call->count - 1}, call->out->size);
}

void lookup_request(const struct call *call, enum request_kind kind, answer_writer *write)
{
    defer(call, &(struct plan){kind, write, .key_count = 1}, call->out->size);
}
