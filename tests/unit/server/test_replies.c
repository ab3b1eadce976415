#include "server/replies.h"

#include "unit/test.h"

struct marked {
    struct pending pending;
    bool is_released;
};

static bool write_ok(struct pending *pending, struct buffer *out)
{
    (void)pending;
    buffer_append(out, TEXT("+OK\r\n"));
    return true;
}

static void release(struct pending *pending)
{
    CONTAINER_OF(pending, struct marked, pending)->is_released = true;
}

static void test_a_mute_pending_goes_with_the_reply_that_fills_the_output(void **state)
{
    (void)state;
    static const struct pending_kind spoken = {write_ok, release}, mute = {NULL, release};
    struct marked queue[] = {
        {.pending.kind = &spoken}, {.pending.kind = &mute}, {.pending.kind = &spoken}};
    struct replies replies = {0};
    struct buffer out = {0};
    list_init(&replies.queue);
    for (size_t i = 0; i < COUNT_OF(queue); i++)
        replies_add(&replies, &queue[i].pending);

    replies_drain(&replies, &out, 1);
    assert_true(text_equal(buffer_text(&out), TEXT("+OK\r\n")));
    assert_true(queue[1].is_released);
    assert_false(queue[2].is_released);
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_mute_pending_goes_with_the_reply_that_fills_the_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
