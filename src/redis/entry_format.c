#include "redis/entry_format.h"

#include "base/hash.h"
#include "redis/bytes.h"
#include "resp/write.h"

#include <zstd.h>

#define MAGIC "\xF5\x01" /* a byte that no UTF-8 text has, and the format's version */

enum header_offset {
    AT_VERSION = 2,
    AT_TAG = 10,
    AT_IDENTITY = 18,
    AT_LEASED = 26,
    AT_LEASE_END = 32,
    AT_BORN = 44,
    AT_KEPT_UNTIL = 50,
    AT_HEADER_SUM = 56,
    HEADER_SIZE = 60,
};

enum body_offset {
    AT_FLAGS = 8, /* after the checksum */
    AT_LIFE = 9,
    AT_BYTES = 14,
};

enum body_flag {
    FLAG_PRESENT = 1,
    FLAG_PROVISIONAL = 2,
    FLAG_COMPRESSED = 4,
    FLAG_FENCE = 8, /* the lowest of its two bits */
};

enum {
    COMPRESSION_LEVEL = 1,
    KEPT_CONTENT_SIZE = 1 << 20,
};

void entry_codec_free(struct entry_codec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    buffer_free(&codec->content);
}

/* The spelling is not stored. It seeds the checksum, so the body is whole for that spelling only.
 */
static uint64_t body_sum(struct text body, struct text spelling)
{
    struct text covered = {body.data + AT_FLAGS, body.size - AT_FLAGS};
    return hash_text(covered, hash_text(spelling, 0));
}

/* Returns the compressed size, or 0 unless that is smaller. */
static size_t compress_into(struct entry_codec *codec, char *room, struct text bytes)
{
    if (bytes.size == 0 || (!codec->compressor && !(codec->compressor = ZSTD_createCCtx())))
        return 0;
    size_t size = ZSTD_compressCCtx(codec->compressor, room, bytes.size - 1, bytes.data, bytes.size,
                                    COMPRESSION_LEVEL);
    return ZSTD_isError(size) ? 0 : size;
}

void entry_format_write_body(struct entry_codec *codec, const struct entry_op *fill,
                             struct buffer *out)
{
    const struct shared_value *value = &fill->value;
    bool present = value->kind == SHARED_PRESENT;
    struct text bytes = blob_text(present ? value->bytes : NULL);
    char *header = buffer_reserve(&codec->content, HEADER_SIZE + AT_BYTES + bytes.size);
    if (!header) {
        out->failed = true;
        return;
    }
    char *body = (char *)memset(header, 0, HEADER_SIZE) + HEADER_SIZE;

    size_t compressed =
        bytes.size >= fill->compress_bytes ? compress_into(codec, body + AT_BYTES, bytes) : 0;
    if (!compressed)
        memcpy(body + AT_BYTES, bytes.data, bytes.size);
    body[AT_FLAGS] =
        (char)((present ? FLAG_PRESENT : 0) | (compressed ? FLAG_COMPRESSED : 0) |
               (value->provisional ? FLAG_PROVISIONAL : 0) | value->fence * FLAG_FENCE);
    bytes_put(body + AT_LIFE, AT_BYTES - AT_LIFE, (uint64_t)CLAMP(value->life_ms, 0, TIME_NEVER));
    struct text whole = {body, AT_BYTES + (compressed ? compressed : bytes.size)};
    bytes_put(body, AT_FLAGS, body_sum(whole, fill->spelling));
    resp_write_bulk(out, (struct text){header, HEADER_SIZE + whole.size});
    if (codec->content.capacity > KEPT_CONTENT_SIZE)
        buffer_free(&codec->content);
}

/* Simple enough for Lua. The weights are odd, so any change to one word shows. */
static bool has_header(struct text entry)
{
    if (entry.size < HEADER_SIZE || memcmp(entry.data, MAGIC, AT_VERSION) != 0)
        return false;
    uint64_t sum = 0;
    for (size_t i = 0; i < AT_HEADER_SUM / 4; i++)
        sum += bytes_get(entry.data + 4 * i, 4) * (2 * i + 1);
    return (uint32_t)sum == bytes_get(entry.data + AT_HEADER_SUM, 4);
}

/* Leaves `*bytes` NULL if the frame is unsound or too large. Fails when memory runs out. */
static bool decompress(struct entry_codec *codec, struct text frame, size_t max_bytes,
                       struct blob **bytes)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);
    if (size > max_bytes || size >= ZSTD_CONTENTSIZE_ERROR)
        return true;
    if ((!codec->decompressor && !(codec->decompressor = ZSTD_createDCtx())) ||
        !(*bytes = blob_create(size)))
        return false;
    if (ZSTD_decompressDCtx(codec->decompressor, (*bytes)->data, size, frame.data, frame.size) !=
        size) {
        blob_release(*bytes);
        *bytes = NULL;
    }
    return true;
}

static bool read_body(struct entry_codec *codec, struct entry_op *get, struct text body)
{
    if (body.size < AT_BYTES || bytes_get(body.data, AT_FLAGS) != body_sum(body, get->spelling))
        return true;
    char flags = body.data[AT_FLAGS];
    struct text stored = {body.data + AT_BYTES, body.size - AT_BYTES};
    struct blob *bytes = NULL;
    if (flags & FLAG_COMPRESSED) {
        if (!decompress(codec, stored, get->max_bytes, &bytes))
            return false;
    } else if (flags & FLAG_PRESENT && stored.size <= get->max_bytes) {
        if (!(bytes = blob_copy(stored)))
            return false;
    }
    if (bytes || !(flags & FLAG_PRESENT))
        get->value = (struct shared_value){
            .kind = bytes ? SHARED_PRESENT : SHARED_ABSENT,
            .bytes = bytes,
            .life_ms = (int64_t)bytes_get(body.data + AT_LIFE, AT_BYTES - AT_LIFE),
            .provisional = flags & FLAG_PROVISIONAL,
            .fence = MIN((unsigned char)flags / FLAG_FENCE, FENCE_ANY),
        };
    return true;
}

static int64_t moment_at(struct text entry, enum header_offset offset)
{
    /* Eight bytes are quicker to load than six, and the header has them. */
    return (int64_t)(bytes_get(entry.data + offset, 8) & ((UINT64_C(1) << 48) - 1));
}

bool entry_format_read(struct entry_codec *codec, struct entry_op *get, struct text entry,
                       uint64_t identity, int64_t now_us)
{
    get->version = get->tag = 0;
    get->leased = false;
    get->age_ms = 0;
    get->value = (struct shared_value){.kind = SHARED_NOTHING};
    if (!has_header(entry))
        return true;

    int64_t now_ms = now_us / 1000;
    bool leased = moment_at(entry, AT_LEASE_END) > now_ms;
    bool kept = moment_at(entry, AT_KEPT_UNTIL) > now_ms;
    if (!leased && !kept)
        return true;
    get->version = bytes_get(entry.data + AT_VERSION, 8);
    get->tag = bytes_get(entry.data + AT_TAG, 8);
    /* A lease from the future means that the clock was set back, and no age can be trusted. */
    if (bytes_get(entry.data + AT_IDENTITY, 8) != identity ||
        moment_at(entry, AT_LEASED) > now_ms || moment_at(entry, AT_BORN) > now_ms)
        return true;
    get->leased = leased;
    if (!kept)
        return true;
    get->age_ms = (now_us + 999) / 1000 - moment_at(entry, AT_BORN);
    return read_body(codec, get, (struct text){entry.data + HEADER_SIZE, entry.size - HEADER_SIZE});
}
