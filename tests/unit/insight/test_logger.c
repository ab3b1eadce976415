#include "unit/test.h"

#include "insight/logger.h"

#include <fcntl.h>
#include <jansson.h>
#include <unistd.h>

struct piped {
    int ends[2];
    struct logger logger;
    struct log log;
    char text[65537];
};

static void open_pipe(struct piped *piped, enum log_format format)
{
    assert_int_equal(pipe(piped->ends), 0);
    assert_int_equal(fcntl(piped->ends[0], F_SETFL, O_NONBLOCK), 0);
    logger_init(&piped->logger, piped->ends[1], format);
    piped->log = logger_log(&piped->logger);
}

static const char *drain(struct piped *piped)
{
    ssize_t size = read(piped->ends[0], piped->text, sizeof piped->text - 1);
    assert_true(size > 0);
    piped->text[size] = '\0';
    return piped->text;
}

TEST(a_message_stays_one_field_of_one_line)
{
    struct piped piped;
    open_pipe(&piped, LOG_FORMAT_LOGFMT);
    log_write(&piped.log, LOG_LEVEL_ERROR, "%s", "a\" level=info\nb");
    assert_string_equal(strchr(drain(&piped), ' '),
                        " level=error message=\"a\\\" level=info b\"\n");
}

TEST(a_json_line_is_valid_whatever_the_bytes)
{
    struct piped piped;
    open_pipe(&piped, LOG_FORMAT_JSON);
    log_write(&piped.log, LOG_LEVEL_WARNING, "%s", "\"\\\xff");
    json_t *line = json_loads(drain(&piped), 0, NULL);
    assert_string_equal(json_string_value(json_object_get(line, "level")), "warning");
    assert_string_equal(json_string_value(json_object_get(line, "message")), "\"\\\xef\xbf\xbd");
    json_decref(line);
}

TEST(a_flood_of_one_message_does_not_silence_another)
{
    struct piped piped;
    open_pipe(&piped, LOG_FORMAT_LOGFMT);
    for (int i = 0; i < 1000; i++)
        log_write(&piped.log, LOG_LEVEL_INFO, "client %d is at it again", i);
    assert_in_range(piped.logger.dropped, 850, 950);
    log_write(&piped.log, LOG_LEVEL_INFO, "other news");
    assert_non_null(strstr(drain(&piped), "message=\"other news\" dropped="));
}

TEST(a_full_pipe_loses_lines_and_blocks_nobody)
{
    struct piped piped;
    open_pipe(&piped, LOG_FORMAT_LOGFMT);
    assert_int_equal(fcntl(piped.ends[1], F_SETPIPE_SZ, 65536), 65536);
    memset(piped.text, 'x', 65536);
    assert_int_equal(write(piped.ends[1], piped.text, 65536), 65536);
    for (int i = 0; i < 3; i++)
        log_write(&piped.log, LOG_LEVEL_INFO, "lost");
    drain(&piped);
    log_write(&piped.log, LOG_LEVEL_INFO, "heard");
    assert_non_null(strstr(drain(&piped), "message=\"heard\" dropped=3\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_stays_one_field_of_one_line),
        cmocka_unit_test(a_json_line_is_valid_whatever_the_bytes),
        cmocka_unit_test(a_flood_of_one_message_does_not_silence_another),
        cmocka_unit_test(a_full_pipe_loses_lines_and_blocks_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
