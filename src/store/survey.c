/* Lists entries by how well they are doing. For the writer. */
#include "store/state.h"

enum {
    MAX_EXAMINED = 262144 /* in one pass of one queue, so that the writer's pause is short */
};

struct survey {
    store_visitor *visit;
    void *context;
    bool newest_first, visited;
};

static bool survey_queue(const struct survey *survey, struct list *segments)
{
    size_t examined = 0;
    struct list *link = segments;
    while ((link = survey->newest_first ? link->previous : link->next) != segments &&
           examined < MAX_EXAMINED) {
        struct segment *segment = CONTAINER_OF(link, struct segment, queue_link);
        size_t offset = segment->start;
        for (struct store_entry *entry; (entry = segment_next(segment, &offset)); examined++) {
            if (entry_is_visited(entry) == survey->visited &&
                !survey->visit(survey->context, entry_key(entry), entry->stamp))
                return false;
        }
    }
    return true;
}

void store_survey(struct store *store, store_visitor *visit, void *context)
{
    static const enum queue_name queues[] = {QUEUE_PINNED, QUEUE_MAIN, QUEUE_SMALL};
    /* Eviction moves what is in use to the new end. Until then, the popular keys came first. */
    struct survey survey = {visit, context, .newest_first = store->usage.evictions > 0};
    for (size_t pass = 0; pass < 2 * COUNT_OF(queues); pass++) {
        survey.visited = pass < COUNT_OF(queues);
        if (!survey_queue(&survey, &store->queues.of[queues[pass % COUNT_OF(queues)]].segments))
            return;
    }
}
