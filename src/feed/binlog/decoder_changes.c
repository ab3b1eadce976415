/* The decoder's events that change rows: statements, table maps and row events. */
#include "feed/binlog/cascade.h"
#include "feed/binlog/decoder.h"
#include "feed/binlog/rows.h"
#include "feed/binlog/statement.h"

enum {
    TABLE_ID_SIZE = 6,
    ROWS_WITHOUT_FOREIGN_KEYS = 0x02,
    ROWS_WITH_CASCADES = 0x10,
};

static void doubt(struct decoder *decoder, struct table *table)
{
    table->is_doubted = true;
    decoder->needs_catalog = true;
    decoder->position.layout = 0;
}

static bool is_named(const struct catalog *catalog, const struct table *table,
                     enum statement_kind kind, struct text database, struct text sql)
{
    if (kind == STATEMENT_GRANT)
        return table->problem;
    if (kind == STATEMENT_DROP_DATABASE)
        return statement_mentions(sql, table->database);
    return statement_mentions(sql, table->name) &&
           (catalog_same_name(catalog, table->database, database) ||
            statement_mentions(sql, table->database));
}

static void take_definition(struct decoder *decoder, enum statement_kind kind, struct text database,
                            struct text sql)
{
    for (struct table *table = decoder->catalog->tables; table; table = table->next) {
        if (!is_named(decoder->catalog, table, kind, database, sql))
            continue;
        if (kind == STATEMENT_TRUNCATE) {
            report_table(&decoder->report, table, "TRUNCATE or REPAIR");
            continue;
        }
        doubt(decoder, table);
        /* Its descendants too: it may have lost a foreign key that cascaded while we lagged. */
        if (kind == STATEMENT_ALTER || kind == STATEMENT_DROP_DATABASE)
            cascade_table(&decoder->report, table, "a change of the schema");
    }
}

static void resolve_xa(struct decoder *decoder, struct text xid, bool commits)
{
    struct report *report = &decoder->report;
    bool had_told = report->has_told;
    report->has_told = false;
    report_prepare(report, TEXT(""));
    report_resolve(report, xid, commits);
    if (report->has_told) {
        buffer_append(&decoder->committed_xids, xid);
        buffer_append_byte(&decoder->committed_xids, ' ');
    }
    report->has_told |= had_told;
    decoder_end_transaction(decoder);
}

/* MySQL logs CREATE TABLE ... SELECT so, with its rows after it. */
static bool opens_transaction(struct text sql)
{
    struct text end = TEXT("START TRANSACTION");
    return sql.size >= end.size && memcmp(sql.data + sql.size - end.size, end.data, end.size) == 0;
}

static void act_on(struct decoder *decoder, struct text database, struct text sql)
{
    struct text rest;
    enum statement_kind kind = statement_classify(sql, &rest);
    if (kind == STATEMENT_BEGIN || kind == STATEMENT_XA_START || opens_transaction(sql))
        decoder->state = DECODER_IN_TRANSACTION;
    switch (kind) {
    case STATEMENT_BEGIN:
    case STATEMENT_HARMLESS:
        break;
    case STATEMENT_END:
        decoder_end_transaction(decoder);
        break;
    case STATEMENT_XA_START:
        report_hold(&decoder->report);
        break;
    case STATEMENT_XA_END:
        buffer_clear(&decoder->xid);
        buffer_append(&decoder->xid, rest);
        break;
    case STATEMENT_XA_COMMIT:
    case STATEMENT_XA_ROLLBACK:
        resolve_xa(decoder, rest, kind == STATEMENT_XA_COMMIT);
        break;
    case STATEMENT_WRITE:
        report_everything(&decoder->report,
                          "a write in statement format (set binlog_format to ROW)");
        break;
    case STATEMENT_UNKNOWN:
        decoder_doubt_everything(decoder, "a statement that may change any table");
        break;
    default:
        take_definition(decoder, kind, database, rest);
    }
}

void decoder_take_statement(struct decoder *decoder, struct event *event)
{
    struct cursor *body = &event->body;
    cursor_take(body, 8); /* the thread and the time taken */
    uint8_t database_size = cursor_byte(body);
    cursor_take(body, 2);                      /* the error code */
    cursor_take(body, cursor_little(body, 2)); /* the session's settings */
    struct text database = cursor_take(body, database_size);
    cursor_take(body, 1);
    struct text sql = cursor_rest(body);
    if (body->failed || event->is_cut ||
        (event->type == EVENT_COMPRESSED_QUERY && !unpack_tail(&decoder->unpacker, sql, &sql)))
        sql = TEXT("");
    act_on(decoder, database, sql);
    if (decoder->state == DECODER_IN_STATEMENT)
        decoder_end_transaction(decoder);
}

static struct text take_name(struct cursor *body)
{
    struct text name = cursor_take(body, cursor_byte(body));
    cursor_take(body, 1);
    return name;
}

void decoder_take_map(struct decoder *decoder, struct event *event)
{
    struct cursor *body = &event->body;
    uint64_t id = cursor_little(body, TABLE_ID_SIZE);
    cursor_take(body, 2);
    struct text database = take_name(body), name = take_name(body);
    struct table *table = catalog_find(decoder->catalog, database, name);
    for (struct table **link = &decoder->mapped; *link;) {
        if (*link == table || (*link)->id == id)
            *link = (*link)->next_mapped;
        else
            link = &(*link)->next_mapped;
    }
    decoder->state = DECODER_IN_TRANSACTION;
    if (!table)
        return;
    table->id = id;
    table->next_mapped = decoder->mapped;
    decoder->mapped = table;
    rows_map(table, body);
}

struct rows_format {
    uint8_t write_type;
    bool has_extra, is_compressed;
};

static const struct rows_format *find_format(uint8_t type, struct rows_event *rows)
{
    static const struct rows_format formats[] = {
        {EVENT_WRITE_ROWS_V1, false, false},
        {EVENT_WRITE_ROWS, true, false},
        {EVENT_COMPRESSED_WRITE_ROWS_V1, false, true},
        {EVENT_COMPRESSED_WRITE_ROWS, true, true},
    };
    rows->has_json_diffs = type == EVENT_PARTIAL_UPDATE_ROWS;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        int step = (rows->has_json_diffs ? EVENT_WRITE_ROWS + 1 : type) - formats[i].write_type;
        rows->has_before = step > 0;
        rows->has_after = step < 2;
        if (step >= 0 && step <= 2)
            return &formats[i];
    }
    return NULL;
}

bool decoder_take_rows(struct decoder *decoder, struct event *event)
{
    struct rows_event rows = {0};
    const struct rows_format *format = find_format(event->type, &rows);
    if (!format)
        return false;
    struct cursor *body = &event->body;
    uint64_t id = cursor_little(body, TABLE_ID_SIZE);
    struct table *table = decoder->mapped;
    while (table && table->id != id)
        table = table->next_mapped;
    if (!table || (!table->watchers && !rows.has_before))
        return true;

    rows.hides_cascades =
        !(cursor_little(body, 2) & (ROWS_WITHOUT_FOREIGN_KEYS | ROWS_WITH_CASCADES));
    if (format->has_extra)
        cursor_take(body, cursor_little(body, 2) - 2);
    rows.column_count = cursor_packed(body);
    if (rows.has_before)
        rows.present[BEFORE] = cursor_take(body, (rows.column_count + 7) / 8);
    if (rows.has_after)
        rows.present[AFTER] = cursor_take(body, (rows.column_count + 7) / 8);
    rows.images = cursor_rest(body);

    struct report *report = &decoder->report;
    if (table->is_doubted || table->column_count == 0) {
        cascade_table(report, table, "rows that may be older than the known schema");
    } else if (body->failed || event->is_cut ||
               (format->is_compressed &&
                !unpack_tail(&decoder->unpacker, rows.images, &rows.images))) {
        cascade_table(report, table, "a compressed row that is too large or damaged");
    } else if (!rows_report(report, table, &rows, &decoder->transcoder)) {
        doubt(decoder, table);
        cascade_table(report, table, "rows that do not fit the known schema");
    }
    return true;
}
