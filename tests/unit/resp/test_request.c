#include "resp/request.h"

#include "base/random.h"
#include "resp/write.h"
#include "unit/test.h"

#include <stdlib.h>

enum {
    MAX_SIZE = 1 << 20
};

/*
 * Feeds `input` in pieces of at most `piece` bytes, and writes each request to `log` as
 * [word|word|]. Each parse gets a copy of exactly the right size, so that overreads are caught.
 */
static enum resp_request_status parse(struct text input, int64_t piece, struct buffer *log)
{
    struct resp_pipeline pipeline = {0};
    struct resp_progress progress = {0};
    struct random random = {input.size};
    enum resp_request_status status = RESP_REQUEST_UNFINISHED;
    size_t start = 0, end = 0;
    while (status == RESP_REQUEST_READY ||
           (status == RESP_REQUEST_UNFINISHED && end < input.size)) {
        if (status == RESP_REQUEST_UNFINISHED)
            end += piece ? 1 + (size_t)random_below(&random, piece) : input.size;
        end = MIN(end, input.size);
        char *copy = malloc(MAX(end - start, 1));
        memcpy(copy, input.data + start, end - start);
        status =
            resp_parse_pipeline(&pipeline, (struct text){copy, end - start}, MAX_SIZE, &progress);
        for (size_t i = 0; i < pipeline.count; i++) {
            const struct resp_request *request = &pipeline.requests[i];
            assert_memory_equal(request->raw.data, input.data + start, request->raw.size);
            start += request->raw.size;
            buffer_append_byte(log, '[');
            for (size_t w = 0; w < request->count; w++) {
                buffer_append(log, request->words[w]);
                buffer_append_byte(log, '|');
            }
            buffer_append_byte(log, ']');
        }
        free(copy);
    }
    resp_pipeline_free(&pipeline);
    return status;
}

static void check(const char *input, const char *requests, enum resp_request_status last)
{
    const int64_t pieces[] = {0, (int64_t)strlen(input) / 100 + 1};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        struct buffer log = {0};
        assert_int_equal(parse(text_of(input), pieces[i], &log), last);
        assert_text(buffer_text(&log), requests);
        buffer_free(&log);
    }
}

TEST(arrays_and_lines_mix_in_a_pipeline)
{
    check("*2\r\n$3\r\nGET\r\n$4\r\na\r\nb\r\nPING\r\n\r\n*0\r\n*-1\r\n*1\r\n$0\r\n\r\n*1\r\n$3",
          "[GET|a\r\nb|][PING|][][][][|]", RESP_REQUEST_UNFINISHED);
}

TEST(inline_words_may_be_quoted)
{
    check(" a\t\"b \\x41\\n\\\"\\xZ\" 'c\\'\\n' \"\" d\"e f\"\n", "[a|b A\n\"xZ|c'\\n||de f|]",
          RESP_REQUEST_UNFINISHED);
}

TEST(a_malformed_request_comes_after_the_good_ones)
{
    static const char *const inputs[] = {
        "a\n*x\r\n",        "a\n*\r\n",
        "a\n*1\n$1\n",      "a\n*1\r\n:1\r\n",
        "a\n*1\r\n$-1\r\n", "a\n*1\r\n$1\r\nab\r\n",
        "a\n*1048577\r\n",  "a\n*1\r\n$18446744073709551617\r\n",
        "a\n\"b\n",         "a\n\"b\\\"\n",
        "a\n'b'c\n",
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        check(inputs[i], "[a|]", RESP_REQUEST_MALFORMED);
}

TEST(too_large_a_request_is_refused_before_its_bytes_arrive)
{
    check("*1\r\n$1048576\r\n", "", RESP_REQUEST_TOO_LARGE);
}

TEST(a_line_may_be_64_kb_and_no_more)
{
    struct buffer line = {0};
    buffer_printf(&line, "%*s\n", RESP_MAX_INLINE_SIZE - 1, "a");
    buffer_printf(&line, "%*s\n", RESP_MAX_INLINE_SIZE - 1, "b");
    buffer_printf(&line, "%*s\n", RESP_MAX_INLINE_SIZE, "c");
    check(buffer_string(&line), "[a|][b|]", RESP_REQUEST_MALFORMED);
    buffer_free(&line);
}

TEST(requests_of_many_words_are_kept_whole)
{
    struct buffer input = {0}, expected = {0};
    for (size_t count = 1; count < 20000; count *= 3) {
        for (int is_inline = 0; is_inline < 2; is_inline++) {
            if (!is_inline)
                resp_write_array(&input, count);
            buffer_append_byte(&expected, '[');
            for (size_t i = 0; i < count; i++) {
                buffer_printf(&input, is_inline ? "%zu " : "$1\r\n%zu\r\n", i % 10);
                buffer_printf(&expected, "%zu|", i % 10);
            }
            buffer_append(&input, is_inline ? TEXT("\n") : TEXT(""));
            buffer_append_byte(&expected, ']');
        }
    }
    check(buffer_string(&input), buffer_string(&expected), RESP_REQUEST_UNFINISHED);
    buffer_free(&input);
    buffer_free(&expected);
}

TEST(what_has_been_checked_is_not_read_again)
{
    struct resp_pipeline pipeline = {0};
    struct resp_progress progress = {0};
    char input[] = "*3\r\n$1\r\na\r\n$1\r\nb\r\n$1";
    resp_parse_pipeline(&pipeline, (struct text){input, 12}, MAX_SIZE, &progress);
    input[4] = '!';
    assert_int_equal(resp_parse_pipeline(&pipeline, text_of(input), MAX_SIZE, &progress),
                     RESP_REQUEST_UNFINISHED);
    assert_int_equal(progress.words_left, 1);
    resp_pipeline_free(&pipeline);
}

TEST(any_bytes_parse_the_same_however_they_are_cut)
{
    static const char *const parts[] = {"*1\r\n$1\r\na\r\n",
                                        "*2\r\n$0\r\n\r\n$2\r\n\r\n\r\n",
                                        "GET a\r\n",
                                        "*2\r\n",
                                        "$1\r\n",
                                        "a\r\n",
                                        "\n",
                                        "\r",
                                        "\"",
                                        "'",
                                        "\\",
                                        " ",
                                        "x",
                                        "4",
                                        "*",
                                        "$",
                                        "-"};
    struct random random = {1};
    for (int round = 0; round < 3000; round++) {
        struct buffer input = {0}, whole = {0}, cut = {0};
        for (int64_t i = random_below(&random, 60); i >= 0; i--) {
            int64_t choices = random_below(&random, 4) ? 3 : (int64_t)COUNT_OF(parts);
            buffer_append(&input, text_of(parts[random_below(&random, choices)]));
        }
        assert_int_equal(parse(buffer_text(&input), 0, &whole),
                         parse(buffer_text(&input), 1 + round % 20, &cut));
        assert_true(text_equal(buffer_text(&whole), buffer_text(&cut)));
        buffer_free(&input);
        buffer_free(&whole);
        buffer_free(&cut);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_and_lines_mix_in_a_pipeline),
        cmocka_unit_test(inline_words_may_be_quoted),
        cmocka_unit_test(a_malformed_request_comes_after_the_good_ones),
        cmocka_unit_test(too_large_a_request_is_refused_before_its_bytes_arrive),
        cmocka_unit_test(a_line_may_be_64_kb_and_no_more),
        cmocka_unit_test(requests_of_many_words_are_kept_whole),
        cmocka_unit_test(what_has_been_checked_is_not_read_again),
        cmocka_unit_test(any_bytes_parse_the_same_however_they_are_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
