/*
 * Slips of typing and pasting that YAML takes for something else, or refuses without the cause.
 * Each message says how to write the value if it was meant, mostly in quotes. None shows it.
 */
#pragma once

#include "config/document.h"

/* Each returns false after an error. */

/* The file, before it is parsed. */
bool slip_check_lines(struct loader *loader, const char *yaml);

/* Any name or value. `is_folded` if YAML has joined its lines with spaces. */
bool slip_check_scalar(struct loader *loader, const struct node *node, bool is_folded);

/* The value of the option `name`, which takes any text. */
bool slip_check_text(struct loader *loader, const char *name, const struct node *node);

/* The value of the option `name`, which takes a list or its only item. */
bool slip_check_list(struct loader *loader, const char *name, const struct node *node);

/* A cache's key pattern. */
bool slip_check_key(struct loader *loader, const struct node *node);
