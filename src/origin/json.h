/*
 * Writes a row's values as compact JSON. A general library will not do: numbers must keep every
 * digit, and bytes that are not UTF-8 must not fail the row. Pure functions.
 */
#pragma once

#include "base/buffer.h"

/* Each byte that is not UTF-8 becomes U+FFFD. */
void json_write_string(struct buffer *out, struct text text);

/* Copies a document without its spaces. If it is not JSON, writes nothing and returns false. */
bool json_write_document(struct buffer *out, struct text document);

void json_write_base64(struct buffer *out, struct text bytes);

/* Whether JSON can have this text as a number. */
bool json_spells_number(struct text text);
