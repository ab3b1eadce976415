#include "resp/write.h"

void resp_write_status(struct buffer *out, const char *word)
{
    buffer_append_byte(out, '+');
    buffer_append(out, text_of(word));
    buffer_append(out, TEXT("\r\n"));
}

void resp_write_error(struct buffer *out, struct text message)
{
    buffer_append_byte(out, '-');
    size_t start = out->size;
    buffer_append(out, message);
    for (size_t i = start; i < out->size; i++)
        if ((unsigned char)out->data[i] < ' ')
            out->data[i] = ' ';
    buffer_append(out, TEXT("\r\n"));
}

void resp_write_nil(struct buffer *out, bool resp3)
{
    buffer_append(out, resp3 ? TEXT("_\r\n") : TEXT("$-1\r\n"));
}

void resp_write_map(struct buffer *out, bool resp3, size_t pairs)
{
    resp_write_head(out, resp3 ? '%' : '*', (int64_t)(resp3 ? pairs : 2 * pairs));
}

void resp_write_set(struct buffer *out, bool resp3, size_t count)
{
    resp_write_head(out, resp3 ? '~' : '*', (int64_t)count);
}

void resp_write_verbatim(struct buffer *out, bool resp3, struct text text)
{
    struct text format = resp3 ? TEXT("txt:") : TEXT("");
    resp_write_head(out, resp3 ? '=' : '$', (int64_t)(format.size + text.size));
    buffer_append(out, format);
    buffer_append(out, text);
    buffer_append(out, TEXT("\r\n"));
}
