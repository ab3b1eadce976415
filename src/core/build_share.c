/*
 * One node scans, and the fleet shares its filter. The filter lies in ordinary entries: a manifest,
 * whose lease elects the builder and whose tag ties it to the cache's generation, and pieces of the
 * bits. A node that takes it replays the log from the manifest's place up to its own.
 */
#include "core/build.h"

#include "core/lease.h"
#include "core/node.h"

#include <endian.h>

enum {
    FORMAT = 1,
    PIECE_BYTES = 256 << 10,
    LEASE_MS = 3000,
    POLL_MS = 50,
    LIFE_MS = 3600000,
};

static void look(struct timer *timer);

static struct build *build_of(struct shared_op *op)
{
    return CONTAINER_OF(op, struct build, entry.op);
}

/* To or from little-endian. */
static struct manifest swap_manifest(const void *bytes)
{
    uint64_t words[sizeof(struct manifest) / sizeof(uint64_t)];
    struct manifest manifest;
    memcpy(words, bytes, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = htole64(words[i]);
    return *(struct manifest *)memcpy(&manifest, words, sizeof manifest);
}

static uint64_t piece_tag(const struct build *build)
{
    return random_mix(build->tag ^ build->manifest.id);
}

static size_t piece_bytes(const struct build *build)
{
    return MIN(build->manifest.lines * BLOOM_LINE_BYTES - build->offset, PIECE_BYTES);
}

/* Points the operation at the manifest, or at the present piece. */
static void aim(struct build *build, bool at_piece)
{
    struct buffer *key = at_piece ? &build->key : &build->manifest_key;
    if (at_piece) {
        buffer_clear(key);
        buffer_printf(key, "%s:%zu", buffer_string(&build->manifest_key),
                      build->offset / PIECE_BYTES);
        build->is_void |= key->failed;
    }
    blob_release(build->entry.value.bytes);
    build->entry = (struct entry_op){
        .key = buffer_text(key),
        .spelling = buffer_text(key),
        .max_bytes = PIECE_BYTES,
        .compress_bytes = SIZE_MAX,
    };
}

static void send(struct build *build, enum shared_kind kind,
                 void (*done)(struct core *core, struct shared_op *op))
{
    if (!build_has_stopped(build))
        core_send(build->cache->core, &build->entry.op, kind, done);
}

static void send_lease(struct build *build, uint64_t tag,
                       void (*done)(struct core *core, struct shared_op *op))
{
    build->entry.token = lease_new_token(build->cache->core);
    build->entry.tag = tag;
    build->entry.lease_ms = LEASE_MS;
    send(build, SHARED_LEASE, done);
}

static void send_fill(struct build *build, struct blob *bytes,
                      void (*done)(struct core *core, struct shared_op *op))
{
    blob_release(build->entry.value.bytes);
    build->entry.value =
        (struct shared_value){.kind = SHARED_PRESENT, .bytes = bytes, .life_ms = LIFE_MS};
    build->is_void |= !bytes;
    send(build, SHARED_FILL, done);
}

/* ---- Publishing ---- */

static void publish_next(struct build *build);

static void manifest_filled(struct core *core, struct shared_op *op)
{
    (void)core;
    build_end(build_of(op));
}

static void piece_filled(struct core *core, struct shared_op *op)
{
    (void)core;
    struct build *build = build_of(op);
    build->is_void |= op->status != SHARED_OK;
    build->offset += piece_bytes(build);
    publish_next(build);
}

static void piece_leased(struct core *core, struct shared_op *op)
{
    (void)core;
    struct build *build = build_of(op);
    struct blob *bytes = op->status == SHARED_OK ? blob_create(piece_bytes(build)) : NULL;
    if (bytes)
        bloom_export(build->cache->filter.bloom, build->offset, bytes->data, bytes->size);
    send_fill(build, bytes, piece_filled);
}

static void old_piece_read(struct core *core, struct shared_op *op)
{
    (void)core;
    struct build *build = build_of(op);
    build->is_void |= op->status != SHARED_OK;
    send_lease(build, piece_tag(build), piece_leased);
}

static void publish_next(struct build *build)
{
    bool has_piece = piece_bytes(build) > 0;
    aim(build, has_piece);
    if (has_piece) {
        send(build, SHARED_GET, old_piece_read);
        return;
    }
    struct manifest stored = swap_manifest(&build->manifest);
    build->entry.token = build->token;
    send_fill(build, blob_copy((struct text){(const char *)&stored, sizeof stored}),
              manifest_filled);
}

void build_share_publish(struct build *build)
{
    const struct filter *filter = &build->cache->filter;
    struct log_position position = build->cache->core->sync.follower.position;
    if (!build->token) {
        build_end(build);
        return;
    }
    build->manifest = (struct manifest){
        .format = FORMAT,
        .id = build->token,
        .lines = filter->bloom->shape.lines,
        .bits_per_key = filter->bloom->shape.bits_per_key,
        .capacity = filter->bloom->capacity,
        .keys = filter->bloom->keys,
        .is_exact = filter->is_exact,
        .epoch = position.epoch,
        .sequence = position.sequence,
    };
    build->offset = 0;
    publish_next(build);
}

/* ---- Fetching ---- */

static void spurn(struct build *build)
{
    build->spurned_id = build->manifest.id;
    build_wait(build, build->cache->core->now_ms, look);
}

static void replay_from(struct build *build, struct log_position after);

static void replayed(struct core *core, struct shared_op *op)
{
    (void)core;
    struct build *build = CONTAINER_OF(op, struct build, replay.op);
    struct log_position at = build->replay.after;
    bool is_whole = op->status == SHARED_OK && build->replay.count > 0;
    for (size_t i = 0; is_whole && i < build->replay.count; i++) {
        const struct log_record *record = &build->replay.records[i];
        is_whole = follow_is_next(at, record);
        at = record->position;
        if (record->kind == RECORD_KEY && filter_may_own(build->cache, record->name))
            bloom_add(build->bloom, bloom_hash(record->name));
    }
    blob_release(build->replay.storage);
    if (is_whole)
        replay_from(build, at);
    else
        spurn(build);
}

static void replay_from(struct build *build, struct log_position after)
{
    if (build_has_stopped(build))
        return;
    if (after.sequence < build->replay_end) {
        build->replay = (struct follow_op){.after = after};
        core_send(build->cache->core, &build->replay.op, SHARED_FOLLOW, replayed);
        return;
    }
    build->bloom->keys += build->manifest.keys;
    filter_install(build->cache, build->bloom, build->manifest.is_exact);
    build->bloom = NULL;
    build_end(build);
}

static void piece_read(struct core *core, struct shared_op *op)
{
    (void)core;
    struct build *build = build_of(op);
    struct text bytes = blob_text(build->entry.value.bytes);
    if (op->status != SHARED_OK || build->entry.tag != piece_tag(build) ||
        bytes.size != piece_bytes(build)) {
        spurn(build);
        return;
    }
    bloom_merge(build->bloom, build->offset, bytes);
    build->offset += bytes.size;
    if (piece_bytes(build) > 0) {
        aim(build, true);
        send(build, SHARED_GET, piece_read);
    } else {
        replay_from(build, (struct log_position){build->manifest.epoch, build->manifest.sequence});
    }
}

static bool fetch(struct build *build)
{
    const struct manifest *manifest = &build->manifest;
    struct log_position position = build->cache->core->sync.follower.position;
    struct text bytes = blob_text(build->entry.value.bytes);
    if (build->entry.tag != build->tag || bytes.size != sizeof *manifest)
        return false;
    build->manifest = swap_manifest(bytes.data);
    struct bloom_shape shape = {(uint32_t)manifest->lines, (uint32_t)manifest->bits_per_key};
    if (manifest->format != FORMAT || manifest->id == build->spurned_id ||
        manifest->epoch != position.epoch || manifest->capacity < build->cache->filter.known_keys ||
        shape.lines == 0 || shape.lines != manifest->lines ||
        shape.bits_per_key > BLOOM_MAX_BITS_PER_KEY ||
        !build_take_bits(build, shape, manifest->capacity))
        return false;

    /* This node's own inserts must show at once, however far behind it is in the log. */
    outbox_recall_keys(build->cache->core);
    build->replay_end = MAX(position.sequence, build->cache->core->sync.last.sequence);
    build->offset = 0;
    aim(build, true);
    send(build, SHARED_GET, piece_read);
    return true;
}

/* ---- The election ---- */

static void renew(struct timer *timer)
{
    struct build *build = CONTAINER_OF(timer, struct build, renewal);
    struct core *core = build->cache->core;
    lease_send_renewal(core, buffer_text(&build->manifest_key), build->token, LEASE_MS);
    timer_set(&core->timers, timer, core->now_ms + LEASE_MS / 3);
}

static void manifest_leased(struct core *core, struct shared_op *op)
{
    struct build *build = build_of(op);
    if (op->status == SHARED_REFUSED) {
        build_wait(build, core->now_ms + POLL_MS, look);
        return;
    }
    if (op->status == SHARED_OK) {
        build->token = build->entry.token;
        timer_set(&core->timers, &build->renewal, core->now_ms + LEASE_MS / 3);
    }
    build_scan(build);
}

/* Keys that this node has invalidated, and that nothing could add to another node's filter. */
static bool log_may_lack_keys(const struct core *core)
{
    return core->outbox.undelivered > 0 || core->outbox.forgotten_ms;
}

static void manifest_read(struct core *core, struct shared_op *op)
{
    struct build *build = build_of(op);
    if (op->status != SHARED_OK || log_may_lack_keys(core))
        build_scan(build);
    else if (build->entry.tag == build->tag && build->entry.leased)
        build_wait(build, core->now_ms + POLL_MS, look);
    else if (!fetch(build))
        send_lease(build, build->tag, manifest_leased);
}

static void look(struct timer *timer)
{
    struct build *build = CONTAINER_OF(timer, struct build, timer);
    struct cache *cache = build->cache;
    struct core *core = cache->core;
    enum outbox_hold hold = outbox_hold(cache, TEXT(""), UINT64_MAX);
    /* Between steps it holds nothing that it will use, so whatever has voided it does no harm. */
    build->is_void = cache->is_retired;
    if (build_has_stopped(build))
        return;
    if (hold == HOLD_WAIT || core->sync.ended_round < cache->tag_round) {
        build_wait(build, core->now_ms + 1, look);
    } else if (hold == HOLD_BYPASS || log_may_lack_keys(core) ||
               core->sync.good_round < cache->tag_round || !core->sync.follower.placed) {
        build_scan(build);
    } else {
        build->tag = random_mix(cache->tag ^ random_mix(cache->config->filter.source->fingerprint));
        aim(build, false);
        send(build, SHARED_GET, manifest_read);
    }
}

void build_share_begin(struct build *build)
{
    build->renewal.fire = renew;
    buffer_printf(&build->manifest_key, "\001filter:%s", build->cache->config->name);
    if (buffer_string(&build->manifest_key))
        look(&build->timer);
    else
        build_end(build);
}

void build_share_free(struct build *build)
{
    struct core *core = build->cache->core;
    if (build->token)
        lease_send_renewal(core, buffer_text(&build->manifest_key), build->token, 0);
    timer_stop(&core->timers, &build->renewal);
    blob_release(build->entry.value.bytes);
    buffer_free(&build->key);
    buffer_free(&build->manifest_key);
}
