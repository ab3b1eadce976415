/* Commands that do the same for their client in another form, and are kinder to Redis. */
#include "server/aside/aside.h"

#include "base/clock.h"
#include "redis/command.h"
#include "server/client.h"
#include "server/view.h"
#include "server/worker.h"

#define LONGEST_JITTERED INT64_C(1000000000000) /* in either unit; Redis judges what is longer */

/* A word that says that a relative expiry follows, and its form for milliseconds. */
static const struct timed {
    const char *word, *in_ms;
    int64_t unit_ms;
} commands[] = {{"SETEX", "PSETEX", 1000},
                {"PSETEX", "PSETEX", 1},
                {"EXPIRE", "PEXPIRE", 1000},
                {"PEXPIRE", "PEXPIRE", 1},
                {0}},
  options[] = {{"EX", "PX", 1000}, {"PX", "PX", 1}, {0}};

struct expiry {
    const struct timed *kind;
    size_t word_at, time_at;
};

static const struct timed *find_timed(const struct timed *kind, struct text word)
{
    while (kind->word && !text_is(word, kind->word))
        kind++;
    return kind->word ? kind : NULL;
}

static struct expiry find_expiry(const struct call *call)
{
    const struct text *words = call->words;
    struct expiry expiry = {call->count > 2 ? find_timed(commands, words[0]) : NULL, 0, 2};
    size_t first = text_is(words[0], "SET") ? 3 : text_is(words[0], "GETEX") ? 2 : call->count;
    for (size_t i = first; i + 1 < call->count; i++) {
        const struct timed *kind = find_timed(options, words[i]);
        /* Two expiries are Redis's to judge, and the word after a condition is a value. */
        if (kind && expiry.kind)
            return (struct expiry){0};
        if (kind)
            expiry = (struct expiry){kind, i, i + 1};
        i += kind || (words[i].size > 2 && strncasecmp(words[i].data, "IF", 2) == 0);
    }
    return expiry;
}

static void add_jitter(const struct call *call, struct buffer *out)
{
    const struct cache_config *cache = key_route_aside(call->worker->view->router, call->words[1]);
    struct expiry expiry = cache && cache->jitter > 0 ? find_expiry(call) : (struct expiry){0};
    int64_t life;
    if (!expiry.kind || !text_to_integer(call->words[expiry.time_at], &life) || life <= 0 ||
        life > LONGEST_JITTERED)
        return;
    struct random *random = &call->client->session.aside.random;
    if (!random->state)
        random->state = random_mix((uint64_t)clock_now_us()) + call->client->id;
    int64_t life_ms = life * expiry.kind->unit_ms;
    life_ms -= random_below(random, (int64_t)((double)life_ms * cache->jitter) + 1);

    resp_write_array(out, call->count);
    for (size_t i = 0; i < call->count; i++) {
        if (i == expiry.time_at)
            redis_write_number(out, MAX(life_ms, 1));
        else
            resp_write_bulk(out,
                            i == expiry.word_at ? text_of(expiry.kind->in_ms) : call->words[i]);
    }
}

void aside_rewrite(const struct call *call, struct buffer *out)
{
    if (!text_is(call->words[0], "DEL")) {
        add_jitter(call, out);
        return;
    }
    /* Redis then frees a large value in the background, and a small one at once as before. */
    resp_write_array(out, call->count);
    resp_write_string(out, "UNLINK");
    for (size_t i = 1; i < call->count; i++)
        resp_write_bulk(out, call->words[i]);
}
