/* ${NAME} and ${NAME:-DEFAULT} in a value. $${ stands for ${ itself. */
#pragma once

#include "config/document.h"

/*
 * A text node's value, in the configuration's arena, or NULL after an error. In a URL, a variable
 * that stands in the user, the password or an option's value is escaped, so it is taken literally.
 */
char *environment_expand(struct loader *loader, const struct node *node, bool is_url);
