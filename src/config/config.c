/* Loads a configuration: from the file to a tree, and from the tree through the option tables. */
#include "config/schema.h"
#include "config/slip.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_FILE_SIZE = 4 << 20
};

struct owned_config {
    struct config config;
    struct arena arena;
    _Atomic size_t other_owners;
};

static bool read_file(struct loader *loader, const char *path, struct buffer *contents)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return FAIL(loader->error, "%s: cannot read the configuration: %m", path);
    for (char *end; contents->size <= MAX_FILE_SIZE && !feof(file) && !ferror(file) &&
                    (end = buffer_reserve(contents, BUFSIZ));)
        contents->size += fread(end, 1, BUFSIZ, file);
    bool read = !ferror(file) || FAIL(loader->error, "%s: cannot read the configuration: %m", path);
    fclose(file);
    if (contents->size > MAX_FILE_SIZE)
        return REFUSE(loader, 1, "the file is larger than %d MB", MAX_FILE_SIZE >> 20);
    return read && loader_has(loader, buffer_string(contents));
}

static bool find_folder(struct loader *loader, const char *file)
{
    char *copy = arena_copy(&loader->scratch, text_of(file ? file : ""));
    if (!loader_has(loader, copy))
        return false;
    char *folder = realpath(dirname(copy), NULL);
    if (!folder)
        return FAIL(loader->error, "%s: cannot find its folder: %m", loader->config->file);
    loader->folder = folder;
    return arena_adopt(&loader->scratch, free, folder) || loader_has(loader, NULL);
}

static bool load(struct loader *loader, const struct config_source *source, struct buffer *contents)
{
    const char *name = arena_copy(loader->arena, text_of(loader->config->file));
    if (!loader_has(loader, name))
        return false;
    loader->config->file = name;
    if (source->file && !source->yaml && !read_file(loader, source->file, contents))
        return false;
    struct text yaml = source->yaml ? text_of(source->yaml) : buffer_text(contents);
    if (!find_folder(loader, source->file) || !slip_check_lines(loader, yaml.data))
        return false;
    const struct node *root = document_parse(loader, yaml);
    return root && option_read_table(loader, &schema_top, root, loader->config);
}

struct config *config_load(const struct config_source *source, struct error *error)
{
    struct owned_config *owned = calloc(1, sizeof *owned);
    if (!owned) {
        error_set(error, "out of memory");
        return NULL;
    }
    owned->config.file = source->file ? source->file : "configuration";
    struct loader loader = {&owned->config, &owned->arena, .has_loader = source->has_loader,
                            .error = error};
    struct buffer contents = {0};
    bool loaded = load(&loader, source, &contents);
    buffer_free(&contents);
    arena_free(&loader.scratch);
    if (loaded)
        return &owned->config;
    config_free(&owned->config);
    return NULL;
}

struct config *config_retain(struct config *config)
{
    CONTAINER_OF(config, struct owned_config, config)->other_owners++;
    return config;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    struct owned_config *owned = CONTAINER_OF(config, struct owned_config, config);
    if (owned->other_owners-- > 0)
        return;
    arena_free(&owned->arena);
    free(owned);
}
