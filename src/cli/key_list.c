#include "cli/key_list.h"

enum {
    PAGE_KEYS = 8192
};

static void add_key(struct scan *scan, struct text key)
{
    struct buffer *page = &CONTAINER_OF(scan, struct key_list, scan)->page;
    if (key.size == 0 || memchr(key.data, '\0', key.size))
        return;
    buffer_append(page, key);
    buffer_append_byte(page, '\0');
}

bool key_list_open(struct key_list *list, const struct config *config,
                   const struct cache_config *cache, const char *path, struct error *error)
{
    static const struct log silent;
    *list = (struct key_list){
        .source = cache->filter.source,
        .scan = {.limit = PAGE_KEYS, .visit = add_key},
    };
    if (path)
        return key_file_open(&list->lines, path, error);
    if (!list->source)
        return FAIL(error,
                    "cache %s has no table to list its keys; give --keys, or its filter 'keys'",
                    cache->name);
    return (list->origin = origin_create(config, list->source->origin, NULL, &silent, error)) &&
           ((list->connection = origin_connection_create(list->origin)) ||
            FAIL(error, "out of memory"));
}

void key_list_close(struct key_list *list)
{
    key_file_close(&list->lines);
    if (list->connection)
        origin_connection_destroy(list->connection);
    if (list->origin)
        origin_destroy(list->origin);
    blob_release(list->scan.cursor);
    buffer_free(&list->page);
}

static bool read_lines(struct key_list *list, struct error *error)
{
    for (size_t i = 0; i < PAGE_KEYS && !list->scan.finished; i++) {
        struct text key;
        if (!key_file_next(&list->lines, &key, error))
            return false;
        add_key(&list->scan, key);
        list->scan.finished = key.size == 0;
    }
    return true;
}

static bool read_page(struct key_list *list, struct error *error)
{
    buffer_clear(&list->page);
    list->taken = 0;
    struct batch batch = {.cache = list->source, .scan = &list->scan};
    if (list->lines.file && !read_lines(list, error))
        return false;
    if (!list->lines.file)
        origin_load(list->connection, &batch);
    if (batch.status != BATCH_DONE)
        return FAIL(error, "%s", batch.error.message);
    return !list->page.failed || FAIL(error, "out of memory");
}

bool key_list_next(struct key_list *list, struct text *keys, size_t *count, struct error *error)
{
    size_t wanted = *count;
    while (list->taken == list->page.size && !list->scan.finished) {
        if (!read_page(list, error))
            return false;
    }
    for (*count = 0; *count < wanted && list->taken < list->page.size; ++*count) {
        keys[*count] = text_of(list->page.data + list->taken);
        list->taken += keys[*count].size + 1;
    }
    if (*count > 0)
        return true;
    blob_release(list->scan.cursor);
    list->scan.cursor = NULL;
    list->scan.finished = false;
    return !list->lines.file || key_file_rewind(&list->lines, error);
}
