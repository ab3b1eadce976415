/* Shows the topics of a review. */
#pragma once

#include "cli/review.h"
#include "cli/sheet.h"

/* A key's "before", if it has one, is shown beside it. */
void topics_show(struct sheet *sheet, const json_t *review);
