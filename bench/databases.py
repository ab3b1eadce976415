"""PostgreSQL and MariaDB, run by the end-to-end tests' own classes."""

import importlib
import shutil
import sys
from typing import Any

from .harness import ROOT
from .servers import Site

# For each database, the module of tests/e2e/support that runs it, its server and its database.
DATABASES = {
    "PostgreSQL": ("feeds", "LogicalServer", "FedPostgres"),
    "MariaDB": ("binlogs", "BinlogServer", "FedMysql"),
}


def start_database(site: Site, name: str) -> Any:
    sys.path.append(str(ROOT / "tests/e2e"))
    module, server_class, database_class = DATABASES[name]
    support = importlib.import_module(f"support.{module}")
    server = getattr(support, server_class)()
    site.callback(shutil.rmtree, server.folder)
    server.create()
    site.callback(server.stop)
    return getattr(support, database_class)(server)
