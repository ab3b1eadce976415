#include "core/checkpoint.h"

#include <endian.h>

enum {
    VERSION = 1,
    HEAD_SIZE = 3,
};

struct blob *checkpoint_create(const uint64_t *fingerprints, size_t count, struct text position)
{
    struct blob *checkpoint = blob_create(HEAD_SIZE + count * sizeof(uint64_t) + position.size);
    if (!checkpoint)
        return NULL;
    char *at = mempcpy(checkpoint->data, (char[]){VERSION, (char)count, (char)(count >> 8)}, 3);
    for (size_t i = 0; i < count; i++)
        at = mempcpy(at, &(uint64_t){htole64(fingerprints[i])}, sizeof(uint64_t));
    memcpy(at, position.data, position.size);
    return checkpoint;
}

/* Where its fingerprints end, or 0. */
static size_t position_offset(const struct blob *checkpoint)
{
    if (!checkpoint || checkpoint->size < HEAD_SIZE || checkpoint->data[0] != VERSION)
        return 0;
    size_t count = (uint8_t)checkpoint->data[1] | (size_t)(uint8_t)checkpoint->data[2] << 8;
    size_t offset = HEAD_SIZE + count * sizeof(uint64_t);
    return offset <= checkpoint->size ? offset : 0;
}

bool checkpoint_covers(const struct blob *checkpoint, uint64_t fingerprint)
{
    uint64_t stored = htole64(fingerprint);
    for (size_t at = HEAD_SIZE, end = position_offset(checkpoint); at < end; at += sizeof stored) {
        if (memcmp(checkpoint->data + at, &stored, sizeof stored) == 0)
            return true;
    }
    return false;
}

struct text checkpoint_position(const struct blob *checkpoint)
{
    size_t offset = position_offset(checkpoint);
    return offset ? (struct text){checkpoint->data + offset, checkpoint->size - offset} : TEXT("");
}
