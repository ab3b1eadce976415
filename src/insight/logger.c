#include "insight/logger.h"

#include "base/clock.h"
#include "origin/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

enum {
    LINES_A_SECOND = 100,
    LINES_BURST = 2000,
    ALIKE_A_SECOND = 1,
    ALIKE_BURST = 50,
    WORDING_BYTES = 40,
};

void logger_init(struct logger *logger, int fd, enum log_format format)
{
    *logger = (struct logger){.fd = fd,
                              .format = format,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .all = rate_with_burst(LINES_A_SECOND, LINES_BURST)};
    for (size_t i = 0; i < COUNT_OF(logger->by_wording); i++)
        logger->by_wording[i] = rate_with_burst(ALIKE_A_SECOND, ALIKE_BURST);
}

/* Messages that begin with the same letters are alike, so that one kind cannot silence the rest. */
static bool is_allowed(struct logger *logger, const char *message)
{
    size_t hash = 0;
    for (size_t i = 0, letters = 0; message[i] && letters < WORDING_BYTES; i++) {
        if (isalpha((unsigned char)message[i])) {
            hash = hash * 31 + (unsigned char)message[i];
            letters++;
        }
    }
    int64_t now_ms = clock_now_ms();
    return rate_take(&logger->by_wording[hash % COUNT_OF(logger->by_wording)], now_ms) &&
           rate_take(&logger->all, now_ms);
}

static void format_line(struct buffer *line, bool as_json, enum log_level level,
                        const char *message, uint64_t dropped)
{
    static const char *const levels[] = {"info", "warning", "error"};
    int64_t now_ms = clock_unix_ms();
    char time[32];
    strftime(time, sizeof time, "%FT%T", gmtime_r(&(time_t){now_ms / 1000}, &(struct tm){0}));
    buffer_printf(line,
                  as_json ? "{\"time\":\"%s.%03dZ\",\"level\":\"%s\",\"message\":"
                          : "time=%s.%03dZ level=%s message=",
                  time, (int)(now_ms % 1000), levels[level]);
    json_write_string(line, text_of(message));
    if (dropped > 0)
        buffer_printf(line, as_json ? ",\"dropped\":%" PRIu64 : " dropped=%" PRIu64, dropped);
    buffer_append(line, as_json ? TEXT("}\n") : TEXT("\n"));
}

/* A line is shorter than PIPE_BUF, so a pipe that has room takes all of it at once. */
static bool try_write(int fd, const struct buffer *line)
{
    struct pollfd output = {.fd = fd, .events = POLLOUT};
    return !line->failed && poll(&output, 1, 0) == 1 && output.revents == POLLOUT &&
           write(fd, line->data, line->size) > 0;
}

static void take_message(void *context, enum log_level level, const char *message)
{
    struct logger *logger = context;
    struct buffer line = {0};
    pthread_mutex_lock(&logger->lock);
    bool allowed = is_allowed(logger, message);
    if (allowed)
        format_line(&line, logger->format == LOG_FORMAT_JSON, level, message,
                    logger->dropped - logger->reported);
    if (allowed && try_write(logger->fd, &line))
        logger->reported = logger->dropped;
    else
        logger->dropped++;
    pthread_mutex_unlock(&logger->lock);
    buffer_free(&line);
}

struct log logger_log(struct logger *logger)
{
    return (struct log){take_message, logger};
}
