#include "net/mailbox.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct mailbox {
    pthread_mutex_t lock; /* guards the next two */
    struct list letters;
    bool ringing; /* the bell has been rung, or is about to be, and is not yet answered */

    int bell;
    struct event *event;
    mailbox_receiver *receive;
    void *context;
};

static void on_bell(evutil_socket_t bell, short events, void *context)
{
    (void)events;
    struct mailbox *mailbox = context;
    eventfd_t rings;
    eventfd_read(bell, &rings);

    struct list letters;
    list_init(&letters);
    pthread_mutex_lock(&mailbox->lock);
    list_splice(&letters, &mailbox->letters);
    mailbox->ringing = false;
    pthread_mutex_unlock(&mailbox->lock);
    mailbox->receive(mailbox->context, &letters);
}

struct mailbox *mailbox_create(struct event_base *base, mailbox_receiver *receive, void *context)
{
    struct mailbox *mailbox = malloc(sizeof *mailbox);
    if (!mailbox)
        return NULL;
    *mailbox = (struct mailbox){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                                .receive = receive,
                                .context = context};
    list_init(&mailbox->letters);
    if (mailbox->bell >= 0)
        mailbox->event = event_new(base, mailbox->bell, EV_READ | EV_PERSIST, on_bell, mailbox);
    if (mailbox->event && event_add(mailbox->event, NULL) == 0)
        return mailbox;
    mailbox_destroy(mailbox);
    return NULL;
}

void mailbox_destroy(struct mailbox *mailbox)
{
    if (!mailbox)
        return;
    if (mailbox->event)
        event_free(mailbox->event);
    if (mailbox->bell >= 0)
        close(mailbox->bell);
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

void mailbox_post(struct mailbox *mailbox, struct list *letter)
{
    pthread_mutex_lock(&mailbox->lock);
    if (letter)
        list_append(&mailbox->letters, letter);
    bool rung = mailbox->ringing;
    mailbox->ringing = true;
    pthread_mutex_unlock(&mailbox->lock);
    if (!rung)
        eventfd_write(mailbox->bell, 1);
}

void mailbox_wake(struct mailbox *mailbox)
{
    mailbox_post(mailbox, NULL);
}
