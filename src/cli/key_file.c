#include "cli/key_file.h"

#include <stdlib.h>

bool key_file_open(struct key_file *keys, const char *path, struct error *error)
{
    *keys = (struct key_file){path, .file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re")};
    return keys->file || FAIL(error, "cannot read %s: %m", path);
}

void key_file_close(struct key_file *keys)
{
    if (keys->file && keys->file != stdin)
        fclose(keys->file);
    free(keys->line);
}

bool key_file_next(struct key_file *keys, struct text *key, struct error *error)
{
    *key = TEXT("");
    for (ssize_t size; key->size == 0;) {
        if ((size = getline(&keys->line, &keys->room, keys->file)) < 0)
            return feof(keys->file) || FAIL(error, "cannot read %s: %m", keys->path);
        keys->line_number++;
        if (memchr(keys->line, '\0', (size_t)size))
            return FAIL(error,
                        "%s:%zu: it is not plain text; unpack it if it is compressed, or save it "
                        "as UTF-8 if it is UTF-16",
                        keys->path, keys->line_number);
        *key = text_trim_line((struct text){keys->line, (size_t)size});
    }
    return !memchr(key->data, '\r', key->size) ||
           FAIL(error, "%s:%zu: lines must end with LF or CRLF, not CR alone", keys->path,
                keys->line_number);
}

bool key_file_rewind(struct key_file *keys, struct error *error)
{
    keys->line_number = 0;
    return fseek(keys->file, 0, SEEK_SET) == 0 ||
           FAIL(error, "%s is read twice, so it must be a plain file", keys->path);
}
