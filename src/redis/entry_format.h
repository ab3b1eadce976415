/*
 * An entry as Redis holds it: a header, which the scripts write (lua/common/entry.lua), and a body,
 * which is opaque to them. docs/redis.md gives the layout.
 */
#pragma once

#include "base/buffer.h"
#include "core/shared.h"

/* Working memory for one thread. All zeros is a new one. */
struct entry_codec {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    struct buffer content;
};

void entry_codec_free(struct entry_codec *codec);

/* Writes room for the header and then the body for a FILL, as one argument of a command. */
void entry_format_write_body(struct entry_codec *codec, const struct entry_op *fill,
                             struct buffer *out);

/*
 * Sets a GET's results from any bytes at all. `identity` is the server's, and `now_us` its clock
 * after the read. Fails only when memory runs out.
 */
bool entry_format_read(struct entry_codec *codec, struct entry_op *get, struct text entry,
                       uint64_t identity, int64_t now_us);
