"""PostgreSQL and MariaDB, run by the end-to-end tests' own classes."""

import importlib
import shutil
import sys
from typing import Any

from .harness import ROOT
from .servers import Data, Site

# For each database, the module of tests/e2e/support that runs it, its server and its database.
DATABASES = {
    "PostgreSQL": ("feeds", "LogicalServer", "FedPostgres"),
    "MariaDB": ("binlogs", "BinlogServer", "FedMysql"),
}
# Its 1 makes respload's padded numbers into integers from FIRST_ID.
INTEGER_PREFIX = "product:1"
FIRST_ID = 1_000_000


def start_database(site: Site, name: str) -> Any:
    sys.path.append(str(ROOT / "tests/e2e"))
    module, server_class, database_class = DATABASES[name]
    support = importlib.import_module(f"support.{module}")
    server = getattr(support, server_class)()
    site.stack.callback(shutil.rmtree, server.folder)
    server.create()
    site.stack.callback(server.stop)
    return getattr(support, database_class)(server)


def write_products(database: Any, data: Data) -> None:
    """For keys that begin with INTEGER_PREFIX."""
    database.execute("CREATE TABLE product (id INTEGER PRIMARY KEY, value VARCHAR(100))")
    database.insert("product", ((FIRST_ID + int(id), value) for id, value in data.rows()))
    if database.kind == "postgres":
        database.execute("VACUUM ANALYZE product")
