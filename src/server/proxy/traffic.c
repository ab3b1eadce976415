/* The beginning and the end of a client's dealings with Redis. */
#include "server/proxy/link.h"

#include "server/limits.h"

void traffic_init(struct traffic *traffic)
{
    traffic->reply_guess = FIRST_REPLY_GUESS;
    list_init(&traffic->own_links);
    list_init(&traffic->paused_links);
    list_init(&traffic->waiting_link);
}

void traffic_take_pushes(struct traffic *traffic, struct buffer *out)
{
    buffer_append(out, buffer_text(&traffic->pushes));
    out->failed |= traffic->pushes.failed;
    traffic->held_bytes -= traffic->pushes.size;
    buffer_free(&traffic->pushes);
}

static bool is_blocked(const struct link *link)
{
    return link_head(link) && link_head(link)->way.blocks;
}

bool traffic_is_blocked(const struct traffic *traffic)
{
    LIST_EACH(link, &traffic->own_links, struct link, owner_link)
        if (is_blocked(link))
            return true;
    return false;
}

void traffic_end(struct traffic *traffic)
{
    LIST_EACH(link, &traffic->own_links, struct link, owner_link) {
        if (link->ending || !is_blocked(link))
            continue;
        link->ending = true;
        if (link->greetings == 0)
            pipeline_finish(link->pipeline);
    }
}

void traffic_free(struct traffic *traffic)
{
    traffic_resume(traffic);
    traffic_close_links(traffic);
    list_remove(&traffic->waiting_link);
    buffer_free(&traffic->pushes);
    buffer_free(&traffic->asked_keys);
    spool_free(&traffic->marks);
    spool_free(&traffic->results);
}
