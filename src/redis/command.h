/* Writing commands for Redis, and reading its errors and its INFO. */
#pragma once

#include "base/error.h"
#include "resp/reply.h"
#include "resp/write.h"

void redis_write_words(struct buffer *out, const char *const *words, size_t count);

/* Writes a whole command, given as C strings. */
#define REDIS_WRITE(out, ...)                                  \
    redis_write_words(out, (const char *const[]){__VA_ARGS__}, \
                      COUNT_OF(((const char *const[]){__VA_ARGS__})))

/* Writes one argument, in decimal. */
void redis_write_number(struct buffer *out, int64_t number);

void redis_write_select(struct buffer *out, int64_t database);

/* Whether asking again would bring the same error, unlike CLUSTERDOWN or LOADING. */
static inline bool redis_error_is_final(struct reply reply)
{
    return reply_is_error(reply, "NOPERM") || reply_is_error(reply, "ERR");
}

/* An error reply fit for the log: without the command's arguments, which may hold a password. */
const char *redis_error_show(struct reply reply, struct error *shown);
#define REDIS_ERROR_SHOW(reply) redis_error_show(reply, &(struct error){0})

/* The value of the line NAME:VALUE in the text of INFO or CLUSTER INFO; empty if there is none. */
struct text redis_info_field(struct text info, const char *name);
