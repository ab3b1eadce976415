#include "redis/keyspace.h"

#include "redis/slot.h"
#include "resp/write.h"

#include <stdio.h>

enum {
    MAX_NAMESPACE_SIZE = 512
};

/* Finds the first number that, as a hash tag, falls near the middle of the witness's share. */
static bool name_witness(struct keyspace *keyspace, const char *namespace, unsigned index)
{
    unsigned share = SLOT_COUNT / SHARED_WITNESSES, first = index * share + share / 2, slot;
    char tag[16];
    unsigned number = 0;
    do {
        snprintf(tag, sizeof tag, "{%u}", number++);
        slot = slot_of(TEXT(""), text_of(tag));
    } while (slot < first || slot >= first + share / 16);
    keyspace->witness_slots[index] = slot;
    keyspace->witnesses[index] = blob_printf("%s:witness:%s", namespace, tag);
    return keyspace->witnesses[index];
}

bool keyspace_init(struct keyspace *keyspace, const char *namespace, struct error *error)
{
    *keyspace = (struct keyspace){
        .entry_prefix = blob_printf("%s:e:", namespace),
        .log = blob_printf("%s:{log}:records", namespace),
        .state = blob_printf("%s:{log}:state", namespace),
        .roll = blob_printf("%s:{log}:nodes", namespace),
        .log_slot = slot_of(TEXT(""), TEXT("{log}")),
    };
    if (strpbrk(namespace, "{}") || strlen(namespace) > MAX_NAMESPACE_SIZE)
        return FAIL(error, "namespace: at most %d bytes, and no braces", MAX_NAMESPACE_SIZE);
    bool made = keyspace->entry_prefix && keyspace->log && keyspace->state && keyspace->roll;
    for (unsigned i = 0; made && i < SHARED_WITNESSES; i++)
        made = name_witness(keyspace, namespace, i);
    return made || FAIL(error, "out of memory");
}

void keyspace_free(struct keyspace *keyspace)
{
    blob_release(keyspace->entry_prefix);
    blob_release(keyspace->log);
    blob_release(keyspace->state);
    blob_release(keyspace->roll);
    for (unsigned i = 0; i < SHARED_WITNESSES; i++)
        blob_release(keyspace->witnesses[i]);
}

void keyspace_write_entry(const struct keyspace *keyspace, struct text key, struct buffer *out)
{
    const struct blob *prefix = keyspace->entry_prefix;
    size_t size = prefix->size + key.size;
    char *at = buffer_reserve(out, RESP_HEAD_SIZE + size + 2);
    if (!at)
        return;
    at = mempcpy(resp_put_head(at, '$', (int64_t)size), prefix->data, prefix->size);
    at = mempcpy(mempcpy(at, key.data, key.size), "\r\n", 2);
    out->size = (size_t)(at - out->data);
}

unsigned keyspace_slot(const struct keyspace *keyspace, const struct shared_op *op)
{
    struct text prefix = blob_text(keyspace->entry_prefix);
    if (op->kind <= SHARED_FILL)
        return slot_of(prefix, CONTAINER_OF(op, struct entry_op, op)->key);
    if (op->kind == SHARED_WITNESS)
        return keyspace->witness_slots[CONTAINER_OF(op, struct witness_op, op)->index];
    if (op->kind == SHARED_INVALIDATE) {
        const struct invalidate_op *invalidate = CONTAINER_OF(op, struct invalidate_op, op);
        if (invalidate->erase && invalidate->count > 0)
            return slot_of(prefix, invalidate->keys[0].key);
    }
    return keyspace->log_slot;
}
