/* A file of keys, one a line, as editors and shells save it. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdio.h>

struct key_file {
    const char *path;
    FILE *file;
    char *line;
    size_t room, line_number;
};

/* The path `-` is standard input. Close the file even if this fails. */
bool key_file_open(struct key_file *keys, const char *path, struct error *error);
void key_file_close(struct key_file *keys);

/* The key has no NUL, and is valid until the next call. It is empty at the end. */
bool key_file_next(struct key_file *keys, struct text *key, struct error *error);

bool key_file_rewind(struct key_file *keys, struct error *error);
