/* `seawall demo`: a node over a generated SQLite shop, in a folder that goes when it stops. */
#include "cli/sandbox.h"
#include "cli/serve.h"

#include <errno.h>

static const char shop_yaml[] = "origins:\n"
                                "  shop:\n"
                                "    url: sqlite:shop.db\n"
                                "caches:\n"
                                "  product:\n"
                                "    key: product:{id}\n"
                                "    origin: shop\n"
                                "    table: product\n"
                                "state_dir: state\n";

/* A JSON string is a YAML string too, so the flag's text stays one value. */
static bool write_config(const char *path, const char *listen, struct error *error)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return FAIL(error, "cannot create %s: %m", path);
    fputs(shop_yaml, file);
    if (listen) {
        json_t *value = json_string(listen);
        fputs("http: off\nlisten: ", file);
        json_dumpf(value, file, JSON_ENCODE_ANY);
        fputc('\n', file);
        json_decref(value);
    }
    return fclose(file) == 0 || FAIL(error, "cannot write %s: %m", path);
}

static void print_guide(const struct config *config)
{
    static const char *const steps[][2] = {
        {"GET product:42", "the row, loaded from SQLite"},
        {"SW.GET product:42", "now its source is memory"},
        {"HGET product:42 name", "one column"},
        {"GET product:999999", "nil, and remembered as absent"},
        {"GET product:42abc", "refused before the database"},
    };
    const struct address *address = &config->listen.items[0];
    char client[400];
    if (address->path)
        snprintf(client, sizeof client, "redis-cli -s %s", address->path);
    else if (strcmp(address->host, "127.0.0.1") == 0)
        snprintf(client, sizeof client, "redis-cli -p %u", address->port);
    else
        snprintf(client, sizeof client, "redis-cli -h %s -p %u", address->host, address->port);

    printf(
        "\nSeawall is guarding a SQLite shop of 100,000 products. In another terminal, try:\n\n");
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        printf("  %s %-22s # %s\n", client, steps[i][0], steps[i][1]);
    printf("\nChange the row, tell Seawall, and read it again:\n\n"
           "  sqlite3 %s 'UPDATE product SET stock = 0 WHERE id = 42'\n"
           "  %s DEL product:42\n"
           "  %s GET product:42\n",
           config->origins[0].url.path, client, client);
    if (config->http.count > 0)
        printf("\nWatch where requests are answered on the dashboard:\n\n  http://%s:%u/\n",
               config->http.items[0].host, config->http.items[0].port);
    printf("\nStage six incidents, with and without Seawall, in about half a minute:\n\n"
           "  %s drill -o drill.html\n"
           "\nThe demo's configuration is %s. Ctrl-C stops it and removes the shop.\n\n",
           program_invocation_name, config->file);
    fflush(stdout);
}

static struct config *make_config(const char *folder, const char *listen, struct error *error)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/seawall.yaml", folder);
    struct config_source source = {.file = buffer_string(&path)};
    bool written =
        source.file ? write_config(source.file, listen, error) : FAIL(error, "out of memory");
    struct config *config = written ? config_load(&source, error) : NULL;
    buffer_free(&path);
    return config;
}

static enum cli_status run_in(const struct cli_call *call, const struct sandbox *sandbox)
{
    struct error error;
    struct config *config = make_config(sandbox->folder, cli_value(call, "listen"), &error);
    if (config)
        return serve_run(config, NULL, &sandbox->signals, print_guide);
    /* Only the flag can be at fault, and the file that the message names is about to go. */
    const char *cause = strstr(error.message, ": listen");
    return cause ? cli_misuse(call->command, "--%s", cause + 2) : cli_fail("%s", error.message);
}

static enum cli_status run(const struct cli_call *call)
{
    return sandbox_run(call, run_in);
}

const struct cli_command cli_demo = {
    .name = "demo",
    .summary = "Run a node over a generated SQLite shop of 100,000 products.",
    .details = "It needs nothing else, prints what to try, and removes the shop when it stops.",
    .flags = {{.name = "listen",
               .value = "ADDRESS",
               .help = "A local address or port instead of 127.0.0.1:6380."}},
    .run = run,
};
