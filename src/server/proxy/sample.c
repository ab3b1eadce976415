#include "server/proxy/sample.h"

#include "resp/reply.h"
#include "server/worker.h"

enum {
    HEAD_SIZE = offsetof(struct sample_note, keys)
};

struct text sample_command(const struct order *order, uint32_t weight, struct sample_note *note)
{
    const struct call *call = order->call;
    if (!(order->signature->flags & SIGNATURE_KNOWN) || order->rule->flags & RULE_KEYLESS ||
        order->signature->flags & (SIGNATURE_WRITES | SIGNATURE_CHANNELS))
        return TEXT("");
    const struct text *keys = order->keys;
    size_t count = order->key_count;
    if (!keys) {
        struct buffer *found = &order->proxy->keys;
        buffer_clear(found);
        signature_find_keys(order->signature, call->words, call->count, found);
        keys = (const void *)found->data;
        count = found->size / sizeof *keys;
    }
    note->weight = weight;
    note->size = 0;
    note->is_list = text_is(call->words[0], "MGET");
    note->is_value = note->is_list || text_is(call->words[0], "GET");
    bool is_noted = note->is_list || (count == 1 && !(order->signature->flags & SIGNATURE_SCRIPT));
    for (size_t i = 0; i < count; i++) {
        sampler_add(call->worker->sampler, SAMPLE_PASSED, weight, keys[i], 0);
        uint16_t size = (uint16_t)keys[i].size;
        is_noted = is_noted && note->size + sizeof size + keys[i].size <= sizeof note->keys;
        if (is_noted) {
            memcpy(mempcpy(note->keys + note->size, &size, sizeof size), keys[i].data, size);
            note->size += (uint16_t)(sizeof size + size);
        }
    }
    return (struct text){(const char *)note, note->size ? HEAD_SIZE + (size_t)note->size : 0};
}

/* A large string's size is known long before its end has come. */
static size_t announced_size(struct text reply)
{
    const char *end = memchr(reply.data, '\r', reply.size);
    int64_t size;
    bool is_string =
        end && reply.data[0] == '$' &&
        text_to_integer((struct text){reply.data + 1, (size_t)(end - reply.data) - 1}, &size);
    return is_string && size > 0 ? (size_t)size : 0;
}

void sample_reply(struct sampler *sampler, const char *note, struct text reply)
{
    struct sample_note head;
    memcpy(&head, note, HEAD_SIZE);
    if (head.is_list && reply_next(&reply).type != '*')
        return;
    const char *at = note + HEAD_SIZE, *end = at + head.size;
    for (uint16_t key_size; at < end && reply.size > 0; at += sizeof key_size + key_size) {
        memcpy(&key_size, at, sizeof key_size);
        struct text key = {at + sizeof key_size, key_size};
        size_t size = announced_size(reply);
        if (head.is_value && size > BIG_KEY_BYTES)
            sampler_add(sampler, SAMPLE_BIG, head.weight, key, size);
        struct reply element = reply_next(&reply);
        if (element.type == '_' || (element.type && strchr("*%~", element.type) && !element.number))
            sampler_add(sampler, SAMPLE_MISS, head.weight, key, 0);
        if (!element.type)
            return;
    }
}
