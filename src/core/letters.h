/* One spelling for all the texts that a database's collation may take as equal. */
#pragma once

#include "base/buffer.h"

/* Appends the folded text. Bytes that are not UTF-8 stay as they are. */
void letters_fold(struct buffer *out, struct text text);

/* Whether the text is ASCII that letters_fold would leave alone. */
bool letters_are_plain(struct text text);
