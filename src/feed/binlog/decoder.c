/* The decoder's frames: checksums, files, and where transactions begin and end. */
#include "feed/binlog/decoder.h"

#include <zlib.h>

enum {
    CHECKSUM_CRC32 = 1,
    DOMAIN_GTID_STANDALONE = 0x01,
    DOMAIN_GTID_PREPARES_XA = 0x40,
};

static const char unreadable[] = "a binlog event that could not be read";

void decoder_init(struct decoder *decoder, const struct reader_options *options,
                  struct transcoder transcoder)
{
    *decoder = (struct decoder){
        .report = {options->sink, options->tables, options->table_count, .transaction = 1},
        .transcoder = transcoder,
        .has_checksums = true,
    };
}

void decoder_free(struct decoder *decoder)
{
    report_free(&decoder->report);
    catalog_destroy(decoder->catalog);
    position_free(&decoder->position);
    buffer_free(&decoder->committed_xids);
    buffer_free(&decoder->xid);
    unpack_free(&decoder->unpacker);
}

void decoder_rewind(struct decoder *decoder)
{
    struct decoder old = *decoder;
    struct reader_options options = {.sink = old.report.sink,
                                     .tables = old.report.tables,
                                     .table_count = old.report.table_count};
    decoder_free(&old);
    decoder_init(decoder, &options, old.transcoder);
}

/* Ends the doubt once the stream has caught up with the catalog. */
static void review_doubt(struct decoder *decoder)
{
    struct position *position = &decoder->position;
    if (!decoder->catalog || position->layout || decoder->needs_catalog ||
        place_is_before(position->place, decoder->doubt_end))
        return;
    for (struct table *table = decoder->catalog->tables; table; table = table->next)
        table->is_doubted = false;
    position->layout = decoder->catalog->layout;
}

void decoder_adopt(struct decoder *decoder, struct catalog *catalog, struct place end)
{
    struct catalog *old = decoder->catalog;
    if (decoder->position.layout != catalog->layout)
        decoder->position.layout = 0;
    for (struct table *table = catalog->tables; table; table = table->next) {
        const struct table *was =
            old ? catalog_find(old, text_of(table->database), text_of(table->name)) : NULL;
        table->is_doubted =
            was ? was->is_doubted || was->layout != table->layout : !decoder->position.layout;
    }
    catalog_destroy(old);
    decoder->catalog = catalog;
    decoder->mapped = NULL;
    decoder->needs_catalog = false;
    decoder->doubt_end = end;
    review_doubt(decoder);
}

void decoder_doubt_everything(struct decoder *decoder, const char *why)
{
    report_everything(&decoder->report, why);
    for (struct table *table = decoder->catalog ? decoder->catalog->tables : NULL; table;
         table = table->next)
        table->is_doubted = true;
    decoder->needs_catalog = true;
    decoder->position.layout = 0;
}

void decoder_end_transaction(struct decoder *decoder)
{
    if (decoder->gtid.last && decoder->position.has_gtids)
        gtid_add(&decoder->position.gtids, &decoder->gtid);
    decoder->gtid.last = 0;
    decoder->mapped = NULL;
    decoder->state = DECODER_BETWEEN_TRANSACTIONS;
    decoder->report.transaction++;
    report_prepare(&decoder->report, TEXT(""));
    buffer_clear(&decoder->xid);
}

static void begin_transaction(struct decoder *decoder, struct event *event)
{
    decoder_end_transaction(decoder);
    decoder->state = DECODER_IN_STATEMENT;
    if (event->type == EVENT_ANONYMOUS_GTID) {
        decoder->position.has_gtids = false;
    } else if (event->type == EVENT_DOMAIN_GTID) {
        decoder->gtid =
            (struct gtid_range){.server = event->server, .last = cursor_little(&event->body, 8)};
        decoder->gtid.source.domain = (uint32_t)cursor_little(&event->body, 4);
        uint8_t flags = cursor_byte(&event->body);
        if (!(flags & DOMAIN_GTID_STANDALONE))
            decoder->state = DECODER_IN_TRANSACTION;
        if (flags & DOMAIN_GTID_PREPARES_XA)
            report_hold(&decoder->report);
    } else {
        gtid_read(&event->body, event->type == EVENT_TAGGED_GTID, &decoder->gtid);
    }
    bool is_foreign = (event->type == EVENT_DOMAIN_GTID) != decoder->position.gtids.is_mariadb;
    if (event->body.failed || is_foreign)
        decoder->position.has_gtids = false;
}

static void prepare(struct decoder *decoder, struct event *event)
{
    bool is_one_phase = cursor_byte(&event->body);
    if (!is_one_phase && !decoder->xid.failed)
        report_prepare(&decoder->report, buffer_text(&decoder->xid));
    decoder_end_transaction(decoder);
}

static bool changes_nothing(const struct event *event)
{
    static const uint8_t types[] = {
        EVENT_ANNOTATE_ROWS, EVENT_ROWS_QUERY, EVENT_HEARTBEAT,      EVENT_STOP,
        EVENT_INTVAR,        EVENT_RAND,       EVENT_USER_VAR,       EVENT_APPEND_BLOCK,
        EVENT_DELETE_FILE,   EVENT_BEGIN_LOAD, EVENT_PREVIOUS_GTIDS, EVENT_TRANSACTION_CONTEXT,
        EVENT_VIEW_CHANGE,   EVENT_CHECKPOINT, EVENT_GTID_LIST,      EVENT_START_ENCRYPTION,
    };
    return memchr(types, event->type, sizeof types) || (event->flags & EVENT_IGNORABLE);
}

/* The events that a compressed transaction may hold too. */
static void take_content(void *context, struct event *event)
{
    struct decoder *decoder = context;
    switch (event->type) {
    case EVENT_QUERY:
    case EVENT_COMPRESSED_QUERY:
        decoder_take_statement(decoder, event);
        break;
    case EVENT_TABLE_MAP:
        decoder_take_map(decoder, event);
        break;
    case EVENT_XID:
        decoder_end_transaction(decoder);
        break;
    case EVENT_XA_PREPARE:
        prepare(decoder, event);
        break;
    case EVENT_EXECUTE_LOAD:
        report_everything(&decoder->report, "LOAD DATA in statement format");
        break;
    case EVENT_INCIDENT:
        decoder_doubt_everything(decoder, "changes that the server could not log");
        if (decoder->state == DECODER_IN_STATEMENT)
            decoder_end_transaction(decoder);
        break;
    default:
        event->body.failed |= !decoder_take_rows(decoder, event) && !changes_nothing(event);
    }
    if (event->body.failed)
        decoder_doubt_everything(decoder, unreadable);
}

/* It ends with the file's checksum algorithm and room for a checksum, used or not. */
static bool take_format(struct decoder *decoder, struct event *event)
{
    if (event->body.left <= EVENT_CHECKSUM_SIZE)
        return false;
    decoder->has_checksums =
        event->body.at[event->body.left - EVENT_CHECKSUM_SIZE - 1] == CHECKSUM_CRC32;
    decoder->position.born = event->timestamp;
    decoder_end_transaction(decoder);
    return true;
}

static bool take_rotation(struct decoder *decoder, struct event *event)
{
    /* A transaction that a crash cut short was never committed, and its GTID may be used again. */
    decoder->gtid.last = 0;
    decoder_end_transaction(decoder);
    decoder->state = DECODER_BETWEEN_FILES;
    uint64_t offset = cursor_little(&event->body, 8);
    return position_move(&decoder->position, cursor_rest(&event->body), offset);
}

static bool take_checksum(struct text bytes, struct event *event)
{
    if (event->body.left < EVENT_CHECKSUM_SIZE)
        return false;
    event->body.left -= EVENT_CHECKSUM_SIZE;
    size_t size = bytes.size - EVENT_CHECKSUM_SIZE;
    struct cursor sum = cursor_of((struct text){bytes.data + size, EVENT_CHECKSUM_SIZE});
    return crc32_z(0, (const Bytef *)bytes.data, size) == cursor_little(&sum, EVENT_CHECKSUM_SIZE);
}

static void advance(struct decoder *decoder, const struct event *event)
{
    uint64_t *offset = &decoder->position.place.offset;
    if (event->type == EVENT_HEARTBEAT &&
        !text_equal((struct text){event->body.at, event->body.left},
                    text_of(decoder->position.file)))
        return;
    /* A transaction is never split, so one that is large enough takes its file beyond 32 bits. */
    if (decoder->state >= DECODER_IN_STATEMENT && event->end && event->type != EVENT_HEARTBEAT)
        *offset += (uint32_t)(event->end - *offset);
    else
        *offset = MAX(*offset, event->end);
}

static bool take_event(struct decoder *decoder, struct text bytes, struct event *event)
{
    if (event->body.failed || event->size != bytes.size ||
        (event->type != EVENT_FORMAT && decoder->has_checksums && !take_checksum(bytes, event)))
        return false;
    advance(decoder, event);
    switch (event->type) {
    case EVENT_FORMAT:
        return take_format(decoder, event);
    case EVENT_ROTATE:
        return take_rotation(decoder, event);
    case EVENT_GTID:
    case EVENT_TAGGED_GTID:
    case EVENT_ANONYMOUS_GTID:
    case EVENT_DOMAIN_GTID:
        begin_transaction(decoder, event);
        return true;
    case EVENT_PAYLOAD: {
        bool ok = decoder->catalog &&
                  unpack_transaction(&decoder->unpacker, &event->body, take_content, decoder);
        if (!ok)
            decoder_doubt_everything(decoder, "a compressed transaction that could not be read");
        decoder_end_transaction(decoder);
        return true;
    }
    default:
        if (!decoder->catalog)
            return changes_nothing(event);
        take_content(decoder, event);
        return true;
    }
}

uint8_t decoder_take(struct decoder *decoder, struct text bytes)
{
    struct event event = event_of(bytes);
    if (!take_event(decoder, bytes, &event))
        decoder_doubt_everything(decoder, unreadable);
    /* The server sends a heartbeat only once it has sent whole transactions, so an end was lost. */
    if (event.type == EVENT_HEARTBEAT && decoder->needs_catalog &&
        decoder->state >= DECODER_IN_STATEMENT)
        decoder_end_transaction(decoder);
    if (decoder->state == DECODER_BETWEEN_TRANSACTIONS)
        review_doubt(decoder);
    return event.type;
}
