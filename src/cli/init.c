/* `seawall init URL`: writes a configuration from a database's schema. */
#include "cli/cli.h"
#include "cli/draft.h"
#include "origin/json.h"
#include "origin/sql/sql.h"

#include <errno.h>

#define PLACE "URL" /* stands for a file's name in messages; relative paths start here */

/* The URL goes through a configuration, so that it means what it will mean in the file. */
static struct config *read_url(const char *url, struct error *error)
{
    struct buffer yaml = {0};
    buffer_append(&yaml, TEXT("origins: {db: {timeout: 10s, url: "));
    json_write_string(&yaml, text_of(url));
    buffer_append(&yaml, TEXT("}}"));
    error_set(error, "out of memory");
    struct config_source source = {.file = PLACE, .yaml = buffer_string(&yaml)};
    struct config *config = source.yaml ? config_load(&source, error) : NULL;
    buffer_free(&yaml);
    return config;
}

static bool read_schema(const struct config *config, const char *url, struct draft *draft,
                        struct error *error)
{
    const struct origin_config *own = &config->origins[0];
    struct origin *origin = origin_create(config, own, NULL, &(struct log){0}, error);
    if (!origin)
        return false;
    struct origin_connection *connection = origin_connection_create(origin);
    struct sql_session *session = connection ? sql_session_of(connection) : NULL;
    draft_origin(draft, own, url);
    bool done = (session || FAIL(error, "cannot read a schema from %s", own->url.shown)) &&
                (draft_caches(draft, session) || FAIL(error, "%s", session->error.message)) &&
                (draft->cache_count > 0 ||
                 FAIL(error, "%s has no table with a primary or unique key that this user can read",
                      own->url.shown));
    origin_connection_destroy(connection);
    origin_destroy(origin);
    return done;
}

static enum cli_status save(const struct draft *draft, const char *path, bool overwrite)
{
    bool is_printed = strcmp(path, "-") == 0;
    FILE *file = is_printed ? stdout : fopen(path, overwrite ? "we" : "wxe");
    if (!file && errno == EEXIST)
        return cli_fail("%s already exists; name another file with -c, or pass --force", path);
    if (!file)
        return cli_fail("cannot create %s: %m", path);
    bool written = fwrite(draft->text.data, 1, draft->text.size, file) == draft->text.size;
    if ((is_printed ? fflush(file) : fclose(file)) != 0 || !written)
        return cli_fail("cannot write %s: %m", path);
    if (is_printed)
        return CLI_OK;

    printf("Wrote %s with %zu cache%s.\n", path, draft->cache_count,
           draft->cache_count == 1 ? "" : "s");
    if (draft->variable)
        printf("It reads the password from the environment: export %s first.\n", draft->variable);
    printf("Next: seawall serve -c %s\n", path);
    return CLI_OK;
}

static const char *without_place(const struct error *error)
{
    size_t size = strlen(PLACE ":1: ");
    return error->message + (strncmp(error->message, PLACE ":1: ", size) == 0 ? size : 0);
}

static enum cli_status run(const struct cli_call *call)
{
    struct error error;
    struct config *config = read_url(call->operand, &error);
    if (!config)
        return cli_misuse(call->command, "%s", without_place(&error));
    struct draft draft = {0};
    enum cli_status status =
        read_schema(config, call->operand, &draft, &error)
            ? save(&draft, cli_value(call, "config"), cli_value(call, "force") != NULL)
            : cli_fail("%s", without_place(&error));
    draft_free(&draft);
    config_free(config);
    return status;
}

const struct cli_command cli_init = {
    .name = "init",
    .operand = "URL",
    .summary = "Write a configuration from a database's schema, with explicit columns.",
    .details = "Each table with a primary or unique key becomes a cache. The password is not\n"
               "written: the file reads it from DB_PASSWORD, or from the ${NAME} in the URL.\n"
               "With `-c -` the configuration is printed instead.",
    .flags = {CLI_FLAG_CONFIG, {.name = "force", .help = "Replace the file if it exists."}},
    .run = run,
};
