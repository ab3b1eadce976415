#include "server/replies.h"

void replies_add(struct replies *replies, struct pending *pending)
{
    const struct pending *last = replies_last(replies);
    replies->size += pending->size + (last ? last->following.size : 0);
    pending->following = (struct buffer){0};
    list_append(&replies->queue, &pending->link);
}

static void remove_front(struct replies *replies, struct pending *pending)
{
    replies->size -= pending->size;
    if (pending != replies_last(replies))
        replies->size -= pending->following.size;
    list_remove(&pending->link);
    buffer_free(&pending->following);
    pending->kind->release(pending);
}

void replies_drain(struct replies *replies, struct buffer *out, size_t enough)
{
    LIST_EACH(pending, &replies->queue, struct pending, link) {
        if (pending->kind->write && (out->size >= enough || !pending->kind->write(pending, out)))
            return;
        buffer_append(out, buffer_text(&pending->following));
        out->failed |= pending->following.failed;
        remove_front(replies, pending);
    }
}

void replies_clear(struct replies *replies)
{
    LIST_EACH(pending, &replies->queue, struct pending, link)
        remove_front(replies, pending);
}
