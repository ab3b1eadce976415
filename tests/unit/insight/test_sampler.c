#include "unit/test.h"

#include "insight/trace.h"
#include "net/mailbox.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

struct bench {
    struct event_base *base;
    struct mailbox *wake;
    struct sampler *sampler;
    uint64_t samples, weight;
    _Atomic bool is_over;
};

static void open_bench(struct bench *bench)
{
    *bench = (struct bench){.base = event_base_new()};
    bench->wake = mailbox_create(bench->base, NULL, NULL);
    bench->sampler = sampler_create(1 << 17, bench->wake);
}

static void close_bench(struct bench *bench)
{
    sampler_destroy(bench->sampler);
    mailbox_destroy(bench->wake);
    event_base_free(bench->base);
}

static void run_second(struct bench *bench, int64_t second, int events)
{
    bench->samples = bench->weight = 0;
    sampler_set_time(bench->sampler, second * 1000);
    for (int i = 0; i < events; i++) {
        uint32_t weight = sampler_draw(bench->sampler, SAMPLE_READ);
        bench->samples += weight > 0;
        bench->weight += weight;
    }
}

TEST(a_flood_is_sampled_thinly_and_a_trickle_after_it_wholly)
{
    struct bench bench;
    open_bench(&bench);
    for (int second = 1; second <= 15; second++)
        run_second(&bench, second, 1000000);
    assert_in_range(bench.samples, 5000, 16000);
    assert_in_range(bench.weight, 970000, 1030000);
    run_second(&bench, 17, 300);
    assert_int_equal(bench.samples, 300);
    close_bench(&bench);
}

/* A key is its size's low byte, so many times. */
static void *write_samples(void *context)
{
    struct bench *bench = context;
    char key[4096];
    for (size_t size = 0; !bench->is_over; size = (size + 37) % sizeof key) {
        memset(key, (char)size, size);
        sampler_add(bench->sampler, SAMPLE_READ, 1, (struct text){key, size}, size);
    }
    return NULL;
}

static void check_sample(void *context, const struct sample *sample, struct text key)
{
    char expected[4096];
    memset(expected, (char)sample->size, sample->size);
    assert_true(text_equal(key, (struct text){expected, sample->size}));
    ((struct bench *)context)->samples++;
}

TEST(samples_cross_threads_whole_while_the_ring_wraps_and_overflows)
{
    struct bench bench;
    open_bench(&bench);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, write_samples, &bench), 0);
    while (bench.samples < 1000)
        sampler_drain(bench.sampler, check_sample, &bench);
    bench.is_over = true;
    pthread_join(thread, NULL);
    close_bench(&bench);
}

TEST(a_drained_ring_keeps_one_page)
{
    struct bench bench;
    open_bench(&bench);
    for (int i = 0; i < 100000; i++) {
        sampler_add(bench.sampler, SAMPLE_READ, 1, TEXT("\3\3\3"), 3);
        if (i % 999 == 0)
            sampler_drain(bench.sampler, check_sample, &bench);
    }
    sampler_drain(bench.sampler, check_sample, &bench);
    assert_int_equal(bench.samples, 100000);
    unsigned char pages[32] = {0}, resident = 0;
    assert_int_equal(mincore(bench.sampler->ring, bench.sampler->capacity, pages), 0);
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        resident += pages[i] & 1;
    assert_in_range(resident, 0, 1);
    close_bench(&bench);
}

static struct trace *trace_of(int64_t keys, int reads_per_ms)
{
    struct trace *trace = trace_create(0);
    struct random random = {1};
    for (int i = 0; i < 2000000; i++) {
        uint32_t id = (uint32_t)random_mix((uint64_t)random_below(&random, keys));
        trace->reads++;
        trace_add(trace, &(struct sample){SAMPLE_TRACED, .id = id}, i / reads_per_ms);
    }
    return trace;
}

TEST(a_trace_of_many_keys_keeps_all_reads_of_fewer)
{
    struct trace *trace = trace_of(1000000, 1);
    double reads = trace->reads;
    for (size_t i = 0; i < trace->count; i++) {
        assert_true(trace->records[i].id <= trace->limit);
        reads += (double)trace->records[i].reads;
    }
    assert_true(trace->is_whole && trace->limit < UINT32_MAX / 8);
    assert_int_equal((int)reads, 2000000);

    trace->reads += 20000;
    trace->kept = trace->count;
    trace_review(trace, 3000000);
    assert_true(trace->limit == UINT32_MAX && trace->count == 0);
    free(trace);
}

TEST(a_trace_of_few_keys_keeps_them_all_unless_that_is_costly)
{
    struct trace *slow = trace_of(1000, 1), *fast = trace_of(1000, 1000);
    assert_true(slow->limit == UINT32_MAX && !slow->is_whole);
    assert_true(fast->limit < UINT32_MAX / 8);
    free(slow);
    free(fast);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_is_sampled_thinly_and_a_trickle_after_it_wholly),
        cmocka_unit_test(samples_cross_threads_whole_while_the_ring_wraps_and_overflows),
        cmocka_unit_test(a_drained_ring_keeps_one_page),
        cmocka_unit_test(a_trace_of_many_keys_keeps_all_reads_of_fewer),
        cmocka_unit_test(a_trace_of_few_keys_keeps_them_all_unless_that_is_costly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
