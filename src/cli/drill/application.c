#include "cli/drill/application.h"

#include <inttypes.h>

enum {
    WORD_SIZE = 32
};

static struct text spell(char word[WORD_SIZE], const char *prefix, int64_t number)
{
    snprintf(word, WORD_SIZE, "%s%" PRId64, prefix, number);
    return text_of(word);
}
#define KEY_OF(id) spell((char[WORD_SIZE]){0}, RIG_KEY_PREFIX, id)
#define NUMBER_OF(number) spell((char[WORD_SIZE]){0}, "", number)

bool application_connect(struct application *application, struct error *error)
{
    if (!application->is_connected) {
        application->is_connected = rig_connect(application->rig, &application->link, error);
        if (!application->is_connected)
            node_link_close(&application->link);
    }
    return application->is_connected;
}

void application_close(struct application *application)
{
    if (application->is_connected)
        node_link_close(&application->link);
    application->is_connected = false;
}

/* The reply, which is empty if the server is gone. */
static struct text call(struct application *application, const struct text *words, size_t count)
{
    struct error error;
    struct text reply;
    if (application_connect(application, &error) &&
        node_link_call(&application->link, words, count, &reply, &error))
        return reply;
    application_close(application);
    return TEXT("");
}

static int64_t stock_of(struct reply reply)
{
    int64_t stock;
    if (reply.type == '$' && text_to_integer(reply.text, &stock))
        return stock;
    return reply.type == '_' ? STOCK_ABSENT : STOCK_FAILED;
}

/* Careful cache-aside: it remembers an absent row too, and goes on without Redis. */
static struct reading read_aside(struct application *application, int64_t id)
{
    struct text get[] = {TEXT("GET"), KEY_OF(id)};
    struct text rest = call(application, get, COUNT_OF(get));
    struct reply cached = reply_next(&rest);
    if (cached.type == '$')
        return (struct reading){stock_of(cached), .is_hit = true};

    int64_t stock;
    database_query(application->rig->database, &id, 1, &stock);
    struct text set[] = {TEXT("SET"), get[1], NUMBER_OF(stock), TEXT("PX"),
                         NUMBER_OF(application->rig->scenario->ttl_ms)};
    if (stock != STOCK_FAILED && application->is_connected)
        call(application, set, COUNT_OF(set));
    return (struct reading){.stock = stock};
}

/* SW.GET is GET that also tells where the answer came from. */
static struct reading read_through(struct application *application, int64_t id)
{
    struct text get[] = {TEXT("SW.GET"), KEY_OF(id)};
    struct text rest = call(application, get, COUNT_OF(get));
    struct reading reading = {.stock = STOCK_FAILED};
    for (int64_t pairs = reply_next(&rest).number / 2; pairs > 0; pairs--) {
        struct text name = reply_next(&rest).text;
        struct reply field = reply_next(&rest);
        if (text_is(name, "value"))
            reading.stock = stock_of(field);
        else if (text_is(name, "source"))
            reading.is_hit = !text_is(field.text, "origin");
        else if (text_is(name, "stale"))
            reading.is_past_ttl = field.number != 0;
    }
    return reading;
}

struct reading application_read(struct application *application, int64_t id)
{
    return application->rig->server ? read_through(application, id) : read_aside(application, id);
}

bool application_invalidate(struct application *application, int64_t id)
{
    struct text del[] = {TEXT("DEL"), KEY_OF(id)};
    struct text rest = call(application, del, COUNT_OF(del));
    return reply_next(&rest).type == ':';
}
