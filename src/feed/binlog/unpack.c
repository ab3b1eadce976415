#include "feed/binlog/unpack.h"

#include <zlib.h>
#include <zstd.h>

enum {
    STEP_SIZE = 128 * 1024,
    FIELD_END = 0,
    FIELD_COMPRESSION = 2,
    COMPRESSION_ZSTD = 0,
};

void unpack_free(struct unpacker *unpacker)
{
    buffer_free(&unpacker->inflated);
    buffer_free(&unpacker->window);
    ZSTD_freeDCtx(unpacker->zstd);
    unpacker->zstd = NULL;
}

bool unpack_tail(struct unpacker *unpacker, struct text packed, struct text *plain)
{
    struct cursor tail = cursor_of(packed);
    uLongf size = cursor_big(&tail, cursor_byte(&tail) & 7);
    buffer_clear(&unpacker->inflated);
    char *room = size <= UNPACK_MAX_EVENT ? buffer_reserve(&unpacker->inflated, size) : NULL;
    if (!room || uncompress((Bytef *)room, &size, (const Bytef *)tail.at, tail.left) != Z_OK)
        return false;
    *plain = (struct text){room, size};
    return true;
}

/* Passes on the events that the window has, and drops them. `skip` is the rest of a cut one. */
static bool drain(struct buffer *window, uint64_t *skip, void (*take)(void *, struct event *),
                  void *context)
{
    struct cursor rest = cursor_of(buffer_text(window));
    for (;;) {
        *skip -= cursor_take(&rest, MIN(*skip, rest.left)).size;
        if (rest.left < EVENT_HEADER_SIZE)
            break;
        uint32_t size = event_of((struct text){rest.at, rest.left}).size;
        if (size < EVENT_HEADER_SIZE)
            return false;
        size_t kept = size > UNPACK_MAX_EVENT ? STEP_SIZE : size;
        if (rest.left < kept)
            break;
        struct event event = event_of(cursor_take(&rest, kept));
        *skip = size - kept;
        event.is_cut = *skip > 0;
        take(context, &event);
    }
    if (rest.left < window->size)
        buffer_consume(window, window->size - rest.left);
    return true;
}

bool unpack_transaction(struct unpacker *unpacker, struct cursor *body,
                        void (*take)(void *context, struct event *event), void *context)
{
    for (uint64_t field; (field = cursor_packed(body)) != FIELD_END;) {
        struct cursor value = cursor_of(cursor_take(body, cursor_packed(body)));
        if (field == FIELD_COMPRESSION && cursor_packed(&value) != COMPRESSION_ZSTD)
            return false;
    }
    if (!unpacker->zstd && !(unpacker->zstd = ZSTD_createDCtx()))
        return false;
    ZSTD_DCtx_reset(unpacker->zstd, ZSTD_reset_session_only);
    struct buffer *window = &unpacker->window;
    buffer_clear(window);
    ZSTD_inBuffer in = {body->at, body->left, 0};
    ZSTD_outBuffer out = {.size = STEP_SIZE};
    uint64_t skip = 0;
    do {
        out.dst = buffer_reserve(window, STEP_SIZE);
        out.pos = 0;
        if (!out.dst || ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &out, &in)))
            return false;
        window->size += out.pos;
        if (!drain(window, &skip, take, context))
            return false;
    } while (in.pos < in.size || out.pos == out.size);
    return window->size == 0 && skip == 0;
}
