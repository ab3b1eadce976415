#include "net/mailbox.h"

#include "unit/test.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    SENDERS = 3,
    LETTERS = 20000
};

struct letter {
    struct list link;
    int sender, number;
};

struct inbox {
    int next[SENDERS];
    int letters, calls;
};

struct sender {
    pthread_t thread;
    struct mailbox *mailbox;
    struct letter letters[LETTERS];
};

static void receive(void *context, struct list *letters)
{
    struct inbox *inbox = context;
    inbox->calls++;
    LIST_EACH(letter, letters, struct letter, link) {
        assert_int_equal(letter->number, inbox->next[letter->sender]++);
        inbox->letters++;
    }
}

static void *send_all(void *context)
{
    struct sender *sender = context;
    for (int i = 0; i < LETTERS; i++)
        mailbox_post(sender->mailbox, &sender->letters[i].link);
    return NULL;
}

TEST(letters_of_each_thread_arrive_once_and_in_order)
{
    struct event_base *base = event_base_new();
    struct inbox inbox = {0};
    struct mailbox *mailbox = mailbox_create(base, receive, &inbox);
    struct sender *senders = calloc(SENDERS, sizeof *senders);
    for (int s = 0; s < SENDERS; s++) {
        senders[s].mailbox = mailbox;
        for (int i = 0; i < LETTERS; i++)
            senders[s].letters[i] = (struct letter){.sender = s, .number = i};
        pthread_create(&senders[s].thread, NULL, send_all, &senders[s]);
    }
    while (inbox.letters < SENDERS * LETTERS)
        event_base_loop(base, EVLOOP_ONCE);
    mailbox_destroy(mailbox);
    for (int s = 0; s < SENDERS; s++)
        pthread_join(senders[s].thread, NULL);
    free(senders);
    event_base_free(base);
}

TEST(wakes_merge_until_the_receiver_runs)
{
    struct event_base *base = event_base_new();
    struct inbox inbox = {0};
    struct mailbox *mailbox = mailbox_create(base, receive, &inbox);
    for (int round = 1; round <= 2; round++) {
        mailbox_wake(mailbox);
        mailbox_wake(mailbox);
        event_base_loop(base, EVLOOP_NONBLOCK);
        assert_int_equal(inbox.calls, round);
    }
    mailbox_destroy(mailbox);
    event_base_free(base);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(letters_of_each_thread_arrive_once_and_in_order),
        cmocka_unit_test(wakes_merge_until_the_receiver_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
