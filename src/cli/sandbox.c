#include "cli/sandbox.h"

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

static bool create_shop(const char *path, struct error *error)
{
    sqlite3 *database;
    bool created = (sqlite3_open(path, &database) == SQLITE_OK &&
                    sqlite3_exec(database, shop_sql, NULL, NULL, NULL) == SQLITE_OK) ||
                   FAIL(error, "cannot create %s: %s", path, sqlite3_errmsg(database));
    sqlite3_close(database);
    return created;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

enum cli_status sandbox_run(const struct cli_call *call,
                            enum cli_status (*run)(const struct cli_call *call,
                                                   const struct sandbox *sandbox))
{
    /* A terminal that closes must not leave the folder behind; but nohup means to go on. */
    struct sandbox sandbox = {.signals = serve_hold_signals()};
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&sandbox.signals, SIGHUP);

    struct arena arena = {0};
    const char *root = getenv("TMPDIR");
    root = root && *root ? root : P_tmpdir;
    char *folder = arena_printf(&arena, "%s/seawall-%s-XXXXXX", root, call->command->name);
    enum cli_status status;
    if (!folder || !mkdtemp(folder)) {
        status = cli_fail("cannot create a folder in %s: %m", root);
    } else {
        struct error error = {"out of memory"};
        sandbox.folder = folder;
        sandbox.shop = arena_printf(&arena, "%s/shop.db", folder);
        bool ready = sandbox.shop && create_shop(sandbox.shop, &error);
        status = ready ? run(call, &sandbox) : cli_fail("%s", error.message);
        if (nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) != 0)
            status = cli_fail("cannot remove %s: %m", folder);
    }
    arena_free(&arena);
    return status;
}

bool sandbox_is_interrupted(const struct sandbox *sandbox)
{
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &sandbox->signals);
    return !sigisemptyset(&pending);
}
