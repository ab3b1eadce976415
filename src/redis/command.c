#include "redis/command.h"

void redis_write_words(struct buffer *out, const char *const *words, size_t count)
{
    resp_write_array(out, count);
    for (size_t i = 0; i < count; i++)
        resp_write_bulk(out, text_of(words[i]));
}

void redis_write_number(struct buffer *out, int64_t number)
{
    char head[RESP_HEAD_SIZE];
    size_t size = (size_t)(resp_put_head(head, ':', number) - head);
    resp_write_bulk(out, (struct text){head + 1, size - 3});
}

void redis_write_select(struct buffer *out, int64_t database)
{
    resp_write_array(out, 2);
    resp_write_string(out, "SELECT");
    redis_write_number(out, database);
}

const char *redis_error_show(struct reply reply, struct error *shown)
{
    if (reply.type != '-')
        return "an unexpected reply";
    error_set(shown, "%.*s", (int)MIN(reply.text.size, 200), reply.text.data);
    char *arguments = strstr(shown->message, ", with args");
    if (arguments)
        *arguments = '\0';
    return shown->message;
}

struct text redis_info_field(struct text info, const char *name)
{
    size_t size = strlen(name);
    const char *end = info.data + info.size;
    for (const char *line = info.data, *stop;
         (stop = memmem(line, (size_t)(end - line), "\r\n", 2)); line = stop + 2)
        if ((size_t)(stop - line) > size && line[size] == ':' && memcmp(line, name, size) == 0)
            return (struct text){line + size + 1, (size_t)(stop - line) - size - 1};
    return TEXT("");
}
