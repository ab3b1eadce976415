/* The model's change log, and the state beside it. */
#include "sim/model.h"

void model_log_evict(struct model *model)
{
    VECTOR_EACH(kept, &model->records, struct model_record)
        blob_release(kept->name);
    buffer_free(&model->records);
}

static void drop_fields(struct model *model)
{
    VECTOR_EACH(own, &model->generations, struct model_generation)
        blob_release(own->cache);
    buffer_free(&model->generations);
    VECTOR_EACH(own, &model->feeds, struct model_feed)
        blob_release(own->checkpoint);
    buffer_free(&model->feeds);
}

void model_state_evict(struct model *model)
{
    drop_fields(model);
    model->state = (struct model_state){0};
}

void model_log_copy(struct model *to, const struct model *from)
{
    model_log_evict(to);
    drop_fields(to);
    to->state = from->state;
    VECTOR_EACH(kept, &from->records, const struct model_record) {
        *VECTOR_ADD(&to->records, struct model_record) = *kept;
        blob_retain(kept->name);
    }
    VECTOR_EACH(own, &from->generations, const struct model_generation) {
        *VECTOR_ADD(&to->generations, struct model_generation) = *own;
        blob_retain(own->cache);
    }
    VECTOR_EACH(own, &from->feeds, const struct model_feed) {
        *VECTOR_ADD(&to->feeds, struct model_feed) = *own;
        blob_retain(own->checkpoint);
    }
}

/* ---- Writing ---- */

static void append(struct model *model, struct log_record record)
{
    model->state.last.sequence++;
    record.position = model->state.last;
    *VECTOR_ADD(&model->records, struct model_record) =
        (struct model_record){record, must(blob_copy(record.name))};
    if (model->records.size > model->max_records * sizeof(struct model_record)) {
        blob_release(((struct model_record *)(void *)model->records.data)->name);
        buffer_consume(&model->records, sizeof(struct model_record));
    }
}

static void begin_epoch(struct model *model, uint64_t token)
{
    /* Redis takes its clock in microseconds, for which the token stands in. */
    uint64_t now_us = (uint64_t)model->now_ms * 1000 + token % 1000;
    model->state.last = (struct log_position){MAX(now_us, model->state.last.epoch + 1), 0};
    model->state.identity = model->identity;
    model->state.clears = MAX(model->state.clears, model->state.last.epoch);
    model_log_evict(model);
    append(model, (struct log_record){.kind = RECORD_START, .name = TEXT("")});
}

static void reset(struct model *model, uint64_t token)
{
    drop_fields(model);
    model->state.base = token;
    model->state.has_claims = false;
    model->state.window_end_ms = 0;
    begin_epoch(model, token);
}

static void open_state(struct model *model, uint64_t token)
{
    if (model->state.last.epoch == 0 || model->records.size == 0)
        reset(model, token);
}

void model_log_append_keys(struct model *model, const struct invalidate_op *op)
{
    open_state(model, op->token);
    for (size_t i = 0; i < op->count; i++)
        append(model, (struct log_record){.kind = RECORD_KEY,
                                          .sender = op->sender,
                                          .name = op->keys[i].key,
                                          .window_ms = op->keys[i].window_ms});
}

/* ---- The state ---- */

static struct model_generation *generation_of(struct model *model, struct text cache)
{
    VECTOR_EACH(own, &model->generations, struct model_generation) {
        if (text_equal(blob_text(own->cache), cache))
            return own;
    }
    struct model_generation *own = VECTOR_ADD(&model->generations, struct model_generation);
    own->cache = must(blob_copy(cache));
    return own;
}

void model_log_disclaim(struct model *model)
{
    model->state.has_claims = true;
    VECTOR_EACH(own, &model->generations, struct model_generation)
        own->is_claimed = false;
}

static void make_claims(struct model *model, struct state_op *op)
{
    struct shared_generation *end = op->generations + op->generation_count;
    for (struct shared_generation *asked = op->generations; asked < end; asked++) {
        const struct model_generation *own = generation_of(model, asked->cache);
        bool is_cleared = op->op.kind == SHARED_CLEAR &&
                          (op->cache.size == 0 || text_equal(op->cache, asked->cache));
        asked->has_lapsed = model->state.has_claims && !is_cleared &&
                            !(own->is_claimed && own->claim == asked->claim);
    }
    model_log_disclaim(model);
    for (const struct shared_generation *asked = op->generations; asked < end; asked++) {
        struct model_generation *own = generation_of(model, asked->cache);
        own->claim = asked->claim;
        own->is_claimed = !asked->has_lapsed;
    }
}

static void report(struct model *model, struct state_op *op)
{
    make_claims(model, op);
    op->last = model->state.last;
    op->base = model->state.base;
    op->clears = model->state.clears;
    for (size_t i = 0; i < op->generation_count; i++) {
        const struct model_generation *own = generation_of(model, op->generations[i].cache);
        int64_t end_ms = MAX(own->window_end_ms, model->state.window_end_ms);
        op->generations[i].generation = own->generation;
        op->generations[i].window_ms = MAX(end_ms - model->now_ms, 0);
    }
}

enum shared_status model_log_sync(struct model *model, struct state_op *op)
{
    open_state(model, op->token);
    bool is_foreign = model->state.identity != model->identity;
    if (is_foreign && !op->repair)
        return SHARED_REFUSED;
    if (is_foreign && op->vouched && model->state.clears >= op->vouched_clears) {
        begin_epoch(model, op->token);
    } else if (is_foreign) {
        model->state.clears = MAX(model->state.clears, op->vouched ? op->vouched_clears : 0);
        reset(model, op->token);
    }
    report(model, op);
    return SHARED_OK;
}

void model_log_clear(struct model *model, struct state_op *op)
{
    struct text cache = op->cache.size ? op->cache : TEXT("");
    int64_t end_ms = model->now_ms + op->window_ms;
    open_state(model, op->token);
    if (model->state.identity != model->identity)
        reset(model, op->token);
    if (cache.size == 0) {
        model->state.base = op->token;
        model->state.window_end_ms = end_ms;
    } else {
        struct model_generation *own = generation_of(model, cache);
        own->generation = op->token;
        own->window_end_ms = end_ms;
    }
    model->state.clears++;
    struct log_record record = {
        .kind = RECORD_CLEAR, .sender = op->sender, .name = cache, .window_ms = op->window_ms};
    append(model, record);
    report(model, op);
}

static struct model_feed *feed_of(struct model *model, uint64_t feed)
{
    VECTOR_EACH(own, &model->feeds, struct model_feed) {
        if (own->feed == feed)
            return own;
    }
    struct model_feed *own = VECTOR_ADD(&model->feeds, struct model_feed);
    own->feed = feed;
    return own;
}

enum shared_status model_log_feed(struct model *model, struct feed_op *op)
{
    open_state(model, op->token);
    if (model->state.identity != model->identity)
        return SHARED_REFUSED;
    struct model_feed *own = feed_of(model, op->feed);
    uint64_t epoch = model->state.last.epoch;
    if (own->epoch != epoch || own->complete_ms > model->now_ms)
        *own = (struct model_feed){op->feed, epoch, .checkpoint = own->checkpoint};

    if (own->holder == op->holder && op->epoch == epoch && op->checkpoint) {
        blob_release(own->checkpoint);
        own->checkpoint = blob_retain(op->checkpoint);
        own->complete_ms = MAX(own->complete_ms, MIN(op->complete_ms, model->now_ms));
    }
    op->held =
        op->lease_ms > 0 && (own->holder == op->holder || own->lease_end_ms <= model->now_ms);
    if (op->held && own->holder != op->holder)
        own->complete_ms = 0;
    if (op->held || own->holder == op->holder) {
        own->holder = op->held ? op->holder : 0;
        own->lease_end_ms = model->now_ms + op->lease_ms;
    }
    op->epoch = epoch;
    op->now_ms = model->now_ms;
    op->complete_ms = own->complete_ms;
    op->stored = blob_retain(own->checkpoint);
    return SHARED_OK;
}

/* ---- Reading ---- */

static bool is_after(struct log_position a, struct log_position b)
{
    return a.epoch > b.epoch || (a.epoch == b.epoch && a.sequence > b.sequence);
}

void model_log_follow(const struct model *model, struct follow_op *op)
{
    size_t count = 0, name_bytes = 0;
    VECTOR_EACH(kept, &model->records, const struct model_record) {
        count += is_after(kept->record.position, op->after);
        name_bytes += kept->name->size;
    }
    op->count = count;
    if (count == 0)
        return;

    op->storage = must(blob_create(count * sizeof(struct log_record) + name_bytes));
    struct log_record *record = (void *)op->storage->data;
    char *names = (char *)(record + count);
    op->records = record;
    VECTOR_EACH(kept, &model->records, const struct model_record) {
        if (!is_after(kept->record.position, op->after))
            continue;
        *record = kept->record;
        record++->name = (struct text){names, kept->name->size};
        names = mempcpy(names, kept->name->data, kept->name->size);
    }
}
