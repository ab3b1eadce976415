/* The model's entries: values, leases and windows. */
#include "sim/model.h"

static void drop_value(struct model_entry *entry)
{
    blob_release(entry->spelling);
    blob_release(entry->value.bytes);
    entry->spelling = NULL;
    entry->value = (struct shared_value){0};
    entry->born_ms = entry->kept_until_ms = 0;
}

static void leave_only_window(struct model_entry *entry, int64_t window_end_ms)
{
    drop_value(entry);
    *entry = (struct model_entry){.key = entry->key, .window_end_ms = window_end_ms};
}

void model_entry_evict(struct model_entry *entry)
{
    leave_only_window(entry, 0);
}

void model_entries_flush(struct model *model)
{
    VECTOR_EACH(entry, &model->entries, struct model_entry) {
        drop_value(entry);
        blob_release(entry->key);
    }
    buffer_free(&model->entries);
}

struct model_entry *model_entry_find(struct model *model, struct text key)
{
    VECTOR_EACH(entry, &model->entries, struct model_entry) {
        if (!text_equal(blob_text(entry->key), key))
            continue;
        if (MAX(entry->lease_end_ms, entry->kept_until_ms) <= model->now_ms)
            leave_only_window(entry, entry->window_end_ms);
        return entry;
    }
    struct model_entry *entry = VECTOR_ADD(&model->entries, struct model_entry);
    entry->key = must(blob_copy(key));
    return entry;
}

void model_entry_copy(struct model *to, const struct model_entry *entry)
{
    struct model_entry *copy = model_entry_find(to, blob_text(entry->key));
    struct blob *key = copy->key;
    drop_value(copy);
    *copy = *entry;
    copy->key = key;
    blob_retain(copy->spelling);
    blob_retain(copy->value.bytes);
}

void model_entry_erase(struct model *model, struct shared_key key)
{
    struct model_entry *entry = model_entry_find(model, key.key);
    leave_only_window(entry, model->now_ms + key.window_ms);
}

static void get(const struct model *model, const struct model_entry *entry, struct entry_op *op)
{
    op->version = entry->version;
    op->tag = entry->tag;
    op->leased = false;
    op->age_ms = 0;
    op->value = (struct shared_value){0};
    if (entry->identity != model->identity || entry->leased_ms > model->now_ms)
        return;
    op->leased = entry->lease_end_ms > model->now_ms;
    if (entry->kept_until_ms <= model->now_ms || entry->born_ms > model->now_ms ||
        !text_equal(blob_text(entry->spelling), op->spelling) ||
        blob_text(entry->value.bytes).size > op->max_bytes)
        return;
    op->value = entry->value;
    blob_retain(op->value.bytes);
    op->age_ms = model->now_ms - entry->born_ms;
}

static bool lease(const struct model *model, struct model_entry *entry, struct entry_op *op)
{
    if (entry->version != 0 && entry->version != op->version)
        return false;
    if (!op->keep_value || entry->tag != op->tag || entry->identity != model->identity)
        drop_value(entry);
    entry->version = op->token;
    entry->tag = op->tag;
    entry->identity = model->identity;
    entry->leased_ms = model->now_ms;
    entry->lease_end_ms = model->now_ms + op->lease_ms;
    op->window_ms = MAX(entry->window_end_ms - model->now_ms, 0);
    return true;
}

static void fill(struct model_entry *entry, const struct entry_op *op)
{
    drop_value(entry);
    entry->version = op->token + 1;
    entry->lease_end_ms = 0;
    if (op->value.kind == SHARED_NOTHING)
        return;
    entry->spelling = must(blob_copy(op->spelling));
    entry->value = op->value;
    entry->value.bytes = op->value.kind == SHARED_PRESENT ? blob_retain(op->value.bytes) : NULL;
    entry->born_ms = entry->leased_ms;
    entry->kept_until_ms = entry->born_ms + op->value.life_ms + op->grace_ms;
}

enum shared_status model_entry_apply(struct model *model, struct entry_op *op)
{
    struct model_entry *entry = model_entry_find(model, op->key);
    bool holds_lease = entry->version == op->token && entry->lease_end_ms > model->now_ms;
    if (op->op.kind == SHARED_GET)
        get(model, entry, op);
    else if (op->op.kind == SHARED_LEASE)
        return lease(model, entry, op) ? SHARED_OK : SHARED_REFUSED;
    else if (!holds_lease)
        return SHARED_REFUSED;
    else if (op->op.kind == SHARED_RENEW)
        entry->lease_end_ms = model->now_ms + op->lease_ms;
    else
        fill(entry, op);
    return SHARED_OK;
}
