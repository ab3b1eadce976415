/* `seawall demo`: a node over a generated SQLite shop, in a folder that it removes when it stops.
 */
#include "base/arena.h"
#include "cli/serve.h"

#include <ftw.h>
#include <sqlite3.h>
#include <stdlib.h>

static const char shop_sql[] =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
    "CREATE TABLE product (id INTEGER PRIMARY KEY, name TEXT NOT NULL,"
    "  price_cents INTEGER NOT NULL, stock INTEGER NOT NULL);"
    "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 100000)"
    "INSERT INTO product SELECT id,"
    "  CASE id % 5 WHEN 0 THEN 'Oak' WHEN 1 THEN 'Steel' WHEN 2 THEN 'Copper' WHEN 3 THEN 'Glass'"
    "    ELSE 'Bamboo' END ||"
    "  CASE id % 7 WHEN 0 THEN ' kettle ' WHEN 1 THEN ' lamp ' WHEN 2 THEN ' stool '"
    "    WHEN 3 THEN ' tray ' WHEN 4 THEN ' clock ' WHEN 5 THEN ' shelf ' ELSE ' vase ' END || id,"
    "  id * 37 % 200 * 100 + 499, id * 13 % 250 FROM ids;";

static const char shop_yaml[] = "origins:\n"
                                "  shop:\n"
                                "    url: sqlite:shop.db\n"
                                "caches:\n"
                                "  product:\n"
                                "    key: product:{id}\n"
                                "    origin: shop\n"
                                "    table: product\n"
                                "state_dir: state\n";

static bool create_shop(const char *path, struct error *error)
{
    sqlite3 *database;
    bool created = (sqlite3_open(path, &database) == SQLITE_OK &&
                    sqlite3_exec(database, shop_sql, NULL, NULL, NULL) == SQLITE_OK) ||
                   FAIL(error, "cannot create %s: %s", path, sqlite3_errmsg(database));
    sqlite3_close(database);
    return created;
}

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
           "  %s GET product:42\n"
           "\nIts configuration is %s. Ctrl-C stops it and removes the shop.\n\n",
           config->origins[0].url.path, client, client, config->file);
    fflush(stdout);
}

static enum cli_status run_in(struct arena *arena, const char *folder, const struct cli_call *call,
                              const sigset_t *signals)
{
    struct error error = {"out of memory"};
    const char *shop = arena_printf(arena, "%s/shop.db", folder);
    struct config_source source = {.file = arena_printf(arena, "%s/seawall.yaml", folder)};
    if (!shop || !source.file || !create_shop(shop, &error) ||
        !write_config(source.file, cli_value(call, "listen"), &error))
        return cli_fail("%s", error.message);
    struct config *config = config_load(&source, &error);
    if (config)
        return serve_run(config, NULL, signals, print_guide);
    /* Only the flag can be at fault, and the file that the message names is about to go. */
    const char *cause = strstr(error.message, ": listen");
    return cause ? cli_misuse(call->command, "--%s", cause + 2) : cli_fail("%s", error.message);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static enum cli_status run(const struct cli_call *call)
{
    /* A terminal that closes must not leave the folder behind; but nohup means to go on. */
    sigset_t signals = serve_hold_signals();
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&signals, SIGHUP);

    struct arena arena = {0};
    const char *root = getenv("TMPDIR");
    root = root && *root ? root : P_tmpdir;
    char *folder = arena_printf(&arena, "%s/seawall-demo-XXXXXX", root);
    enum cli_status status;
    if (!folder || !mkdtemp(folder)) {
        status = cli_fail("cannot create a folder in %s: %m", root);
    } else {
        status = run_in(&arena, folder, call, &signals);
        if (nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) != 0)
            status = cli_fail("cannot remove %s: %m", folder);
    }
    arena_free(&arena);
    return status;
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
