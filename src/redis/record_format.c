#include "redis/record_format.h"

#include "redis/bytes.h"
#include "resp/reply.h"
#include "resp/write.h"

#include <stdalign.h>

#define FORMAT "1" /* the name of a record's one field */

enum record_offset {
    AT_SENDER = 1, /* after the kind */
    AT_WINDOW = 9,
    AT_NAME = 14,
};

void record_format_write(const struct log_record *record, struct buffer *out)
{
    char head[AT_NAME] = {record->kind == RECORD_CLEAR ? 'C' : 'K'};
    bytes_put(head + AT_SENDER, AT_WINDOW - AT_SENDER, record->sender);
    bytes_put(head + AT_WINDOW, AT_NAME - AT_WINDOW, (uint64_t)record->window_ms);
    resp_write_head(out, '$', (int64_t)(sizeof head + record->name.size));
    buffer_append(out, (struct text){head, sizeof head});
    buffer_append(out, record->name);
    buffer_append(out, TEXT("\r\n"));
}

static void read_content(struct log_record *record, struct text bytes)
{
    if (text_equal(bytes, TEXT("S")))
        record->kind = RECORD_START;
    if (bytes.size < AT_NAME || (bytes.data[0] != 'C' && bytes.data[0] != 'K'))
        return;
    record->kind = bytes.data[0] == 'C' ? RECORD_CLEAR : RECORD_KEY;
    record->sender = bytes_get(bytes.data + AT_SENDER, AT_WINDOW - AT_SENDER);
    record->window_ms = (int64_t)bytes_get(bytes.data + AT_WINDOW, AT_NAME - AT_WINDOW);
    record->name = (struct text){bytes.data + AT_NAME, bytes.size - AT_NAME};
}

static bool read_position(struct log_position *position, struct text id)
{
    const char *dash = memchr(id.data, '-', id.size);
    size_t size = dash ? (size_t)(dash - id.data) : 0;
    int64_t epoch, sequence;
    if (!dash || !text_to_integer((struct text){id.data, size}, &epoch) ||
        !text_to_integer((struct text){dash + 1, id.size - size - 1}, &sequence))
        return false;
    *position = (struct log_position){(uint64_t)epoch, (uint64_t)sequence};
    return true;
}

/* An item of a stream is [id, [field, value, ...]]. */
static bool read_record(struct log_record *record, struct text item)
{
    *record = (struct log_record){.kind = RECORD_UNKNOWN, .name = TEXT("")};
    reply_next(&item);
    if (!read_position(&record->position, reply_next(&item).text))
        return false;
    if (reply_next(&item).number == 2 && text_equal(reply_next(&item).text, TEXT(FORMAT)))
        read_content(record, reply_next(&item).text);
    return true;
}

bool record_format_read_all(struct follow_op *follow, struct text reply)
{
    follow->records = NULL;
    follow->count = 0;
    follow->storage = NULL;
    /* It is nil, or [[key, [item, ...]]]. */
    if (reply_next(&reply).type == '_')
        return true;
    reply_next(&reply);
    reply_next(&reply);
    struct reply items = reply_next(&reply);
    if (items.type != '*')
        return false;

    _Static_assert(offsetof(struct blob, data) % alignof(struct log_record) == 0, "misaligned");
    size_t count = (size_t)items.number, records_size = count * sizeof(struct log_record);
    struct blob *storage = blob_create(records_size + reply.size);
    if (!storage)
        return false;
    struct log_record *records = (void *)storage->data;
    reply.data = memcpy(storage->data + records_size, reply.data, reply.size);
    for (size_t i = 0; i < count; i++) {
        if (!read_record(&records[i], reply_take(&reply))) {
            blob_release(storage);
            return false;
        }
    }
    follow->records = records;
    follow->count = count;
    follow->storage = storage;
    return true;
}
