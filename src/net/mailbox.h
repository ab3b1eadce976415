/*
 * Hands work from any thread to the thread that runs an event loop. Posting cannot fail, and costs
 * a system call only when the box was empty.
 */
#pragma once

#include "base/list.h"

struct event_base;
struct mailbox;

/* Runs in the loop with what was posted, oldest first, and takes it all. It may be nothing. */
typedef void mailbox_receiver(void *context, struct list *letters);

/* Both belong to the loop's thread, or to a time when the loop does not run. NULL sets errno. */
struct mailbox *mailbox_create(struct event_base *base, mailbox_receiver *receive, void *context);
void mailbox_destroy(struct mailbox *mailbox); /* accepts NULL; drops what is undelivered */

/* Any thread. Once its last letter is delivered, a mailbox is safe to destroy. */
void mailbox_post(struct mailbox *mailbox, struct list *letter);

/* Any thread. Makes the receiver run soon, with or without letters. */
void mailbox_wake(struct mailbox *mailbox);
