#include "origin/json.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <utf8proc.h>

/* The size of the character at the start of `bytes`, or 0 if it is not UTF-8. */
static size_t character_size(const char *bytes, size_t size)
{
    if ((unsigned char)*bytes < 0x80)
        return 1;
    utf8proc_int32_t character;
    utf8proc_ssize_t result = utf8proc_iterate((const utf8proc_uint8_t *)bytes,
                                               (utf8proc_ssize_t)MIN(size, 4), &character);
    return result > 0 ? (size_t)result : 0;
}

static void write_escape(struct buffer *out, unsigned char byte)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = byte ? strchr(special, byte) : NULL;
    if (found)
        buffer_append(out, (struct text){(char[]){'\\', letters[found - special]}, 2});
    else if (byte < ' ')
        buffer_printf(out, "\\u%04x", byte);
    else
        buffer_append(out, TEXT("\xEF\xBF\xBD"));
}

void json_write_string(struct buffer *out, struct text text)
{
    buffer_append_byte(out, '"');
    size_t start = 0;
    for (size_t i = 0; i < text.size;) {
        unsigned char byte = (unsigned char)text.data[i];
        bool is_special = byte < ' ' || byte == '"' || byte == '\\';
        size_t size = is_special ? 0 : character_size(text.data + i, text.size - i);
        i += size;
        if (size == 0) {
            buffer_append(out, (struct text){text.data + start, i - start});
            write_escape(out, byte);
            start = ++i;
        }
    }
    buffer_append(out, (struct text){text.data + start, text.size - start});
    buffer_append_byte(out, '"');
}

void json_write_base64(struct buffer *out, struct text bytes)
{
    buffer_append_byte(out, '"');
    char *end = buffer_reserve(out, (bytes.size + 2) / 3 * 4 + 1);
    if (end)
        out->size += (size_t)EVP_EncodeBlock((unsigned char *)end,
                                             (const unsigned char *)bytes.data, (int)bytes.size);
    buffer_append_byte(out, '"');
}

struct reader {
    const char *at, *end;
};

static bool take(struct reader *reader, const char *any_of)
{
    bool found = reader->at < reader->end && *reader->at && strchr(any_of, *reader->at);
    reader->at += found;
    return found;
}

static bool take_digits(struct reader *reader)
{
    const char *start = reader->at;
    while (reader->at < reader->end && isdigit((unsigned char)*reader->at))
        reader->at++;
    return reader->at > start;
}

static bool take_number(struct reader *reader)
{
    take(reader, "-");
    if (!take(reader, "0") && !take_digits(reader))
        return false;
    if (take(reader, ".") && !take_digits(reader))
        return false;
    if (!take(reader, "eE"))
        return true;
    take(reader, "+-");
    return take_digits(reader);
}

bool json_spells_number(struct text text)
{
    struct reader reader = {text.data, text.data + text.size};
    return take_number(&reader) && reader.at == reader.end;
}

static bool take_escape(struct reader *reader)
{
    if (!take(reader, "u"))
        return take(reader, "\"\\/bfnrt");
    for (int i = 0; i < 4; i++)
        if (!take(reader, "0123456789abcdefABCDEF"))
            return false;
    return true;
}

static bool take_string(struct reader *reader)
{
    if (!take(reader, "\""))
        return false;
    while (reader->at < reader->end) {
        unsigned char byte = (unsigned char)*reader->at;
        size_t size = character_size(reader->at, (size_t)(reader->end - reader->at));
        reader->at += size;
        if (byte == '"')
            return true;
        if (byte < ' ' || size == 0 || (byte == '\\' && !take_escape(reader)))
            return false;
    }
    return false;
}

static bool take_word(struct reader *reader, struct text word)
{
    bool found = (size_t)(reader->end - reader->at) >= word.size &&
                 memcmp(reader->at, word.data, word.size) == 0;
    reader->at += found ? word.size : 0;
    return found;
}

static bool take_scalar(struct reader *reader)
{
    if (reader->at < reader->end && *reader->at == '"')
        return take_string(reader);
    return take_word(reader, TEXT("true")) || take_word(reader, TEXT("false")) ||
           take_word(reader, TEXT("null")) || take_number(reader);
}

static void skip_spaces(struct reader *reader)
{
    while (take(reader, " \t\n\r"))
        continue;
}

static bool copy(struct reader *reader, bool (*take_token)(struct reader *), struct buffer *out)
{
    skip_spaces(reader);
    const char *start = reader->at;
    bool found = take_token(reader);
    buffer_append(out, (struct text){start, (size_t)(reader->at - start)});
    return found;
}

static bool copy_mark(struct reader *reader, char mark, struct buffer *out)
{
    skip_spaces(reader);
    bool found = take(reader, (char[]){mark, '\0'});
    if (found)
        buffer_append_byte(out, mark);
    return found;
}

/* `open` has the closing mark of each container that the reader is in, so depth costs no stack. */
static bool copy_document(struct reader *reader, struct buffer *open, struct buffer *out)
{
    for (;;) {
        if (open->size > 0 && open->data[open->size - 1] == '}' &&
            !(copy(reader, take_string, out) && copy_mark(reader, ':', out)))
            return false;

        char close = copy_mark(reader, '{', out) ? '}' : copy_mark(reader, '[', out) ? ']' : '\0';
        if (close && !copy_mark(reader, close, out)) {
            buffer_append_byte(open, close);
            continue;
        }
        if (!close && !copy(reader, take_scalar, out))
            return false;

        while (open->size > 0 && copy_mark(reader, open->data[open->size - 1], out))
            open->size--;
        if (open->size == 0)
            break;
        if (!copy_mark(reader, ',', out))
            return false;
    }
    skip_spaces(reader);
    return reader->at == reader->end;
}

bool json_write_document(struct buffer *out, struct text document)
{
    size_t start = out->size;
    struct reader reader = {document.data, document.data + document.size};
    struct buffer open = {0};
    bool valid = copy_document(&reader, &open, out);
    out->failed |= open.failed;
    buffer_free(&open);
    if (!valid)
        out->size = start;
    return valid;
}
