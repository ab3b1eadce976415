#include "cli/key_list.h"

#include <stdlib.h>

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
        .path = path,
        .source = cache->filter.source,
        .scan = {.limit = PAGE_KEYS, .visit = add_key},
    };
    if (path)
        return (list->file = fopen(path, "re")) || FAIL(error, "%s: %m", path);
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
    if (list->file)
        fclose(list->file);
    if (list->connection)
        origin_connection_destroy(list->connection);
    if (list->origin)
        origin_destroy(list->origin);
    blob_release(list->scan.cursor);
    buffer_free(&list->page);
}

static bool read_lines(struct key_list *list, struct error *error)
{
    char *line = NULL;
    size_t room = 0;
    ssize_t size = 0;
    for (size_t i = 0; i < PAGE_KEYS && (size = getline(&line, &room, list->file)) >= 0; i++)
        add_key(&list->scan, text_trim_line((struct text){line, (size_t)size}));
    free(line);
    list->scan.finished = size < 0;
    return !ferror(list->file) || FAIL(error, "%s: %m", list->path);
}

static bool read_page(struct key_list *list, struct error *error)
{
    buffer_clear(&list->page);
    list->taken = 0;
    struct batch batch = {.cache = list->source, .scan = &list->scan};
    if (list->file && !read_lines(list, error))
        return false;
    if (!list->file)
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
    return !list->file || fseek(list->file, 0, SEEK_SET) == 0 ||
           FAIL(error, "%s is read twice, so it must be a plain file", list->path);
}
