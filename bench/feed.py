"""A database's feed: how soon a commit reaches every node, and what a bulk update costs."""

import contextlib
import importlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator

from .fleet import Client, spread
from .harness import ROOT, Options, Table
from .servers import Data, Server, find_peers, free_port, serving

ROWS = 500_000
NODES = 3
# For each database, the module of tests/e2e/support that runs it, its server and its database.
DATABASES = {
    "PostgreSQL": ("feeds", "LogicalServer", "FedPostgres"),
    "MariaDB": ("binlogs", "BinlogServer", "FedMysql"),
}
NODE = """
listen: 127.0.0.1:{port}
redis: redis://127.0.0.1:{redis_port}
http: off
threads: 1
state_dir: state{port}
origins:
  bench: {{url: "{url}", feed: true}}
caches:
  product: {{key: "product:{{id}}", origin: bench, table: product, value: value}}
"""


def cpu_seconds(pid: int) -> float:
    """Of a process and of its children that are running."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with contextlib.suppress(OSError):
            seconds += cpu_seconds(int(child))
    return seconds


class Followed:
    """A table, and nodes that follow it. With so many processes, none is pinned to a core."""

    def __init__(self, options: Options, name: str, stack: contextlib.ExitStack) -> None:
        sys.path.append(str(ROOT / "tests/e2e"))
        module, server_class, database_class = DATABASES[name]
        support = importlib.import_module(f"support.{module}")
        server = getattr(support, server_class)()
        stack.callback(shutil.rmtree, server.folder)
        server.create()
        stack.callback(server.stop)
        self.database: Any = getattr(support, database_class)(server)
        self.database.execute("CREATE TABLE product (id CHAR(6) PRIMARY KEY, value INTEGER)")
        self.database.insert("product", ((f"{number:06}", 0) for number in range(ROWS)))

        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def serve(port: int, *command: object) -> int:
            words = ["taskset", "-c", ",".join(map(str, os.sched_getaffinity(0))), *command]
            return stack.enter_context(serving(list(map(str, words)), port, folder))

        redis_port = free_port()
        redis_pid = serve(redis_port, find_peers(options)[0], "--bind", "127.0.0.1",
                          "--port", redis_port, "--save", "")
        self.nodes = []
        for port in (free_port() for _ in range(NODES)):
            path = folder / f"{port}.yaml"
            path.write_text(NODE.format(port=port, redis_port=redis_port, url=self.database.url))
            pid = serve(port, options.seawall(), "serve", "-c", path)
            self.nodes.append(Server("Seawall", port, pid, Path(), Data(ROWS, 0), ""))
        self.clients = [Client(node, stack) for node in self.nodes]
        self.groups = [[server.child.pid], [node.pid for node in self.nodes], [redis_pid]]
        self.version = 0

    def reach_all(self) -> float:
        """Changes the row that every node holds, and times it until each answers the new value."""
        self.version += 1
        began = time.perf_counter()
        self.database.execute(f"UPDATE product SET value = {self.version} WHERE id = '000000'")
        for client in self.clients:
            while client.get(0) != b"%d" % self.version:
                time.sleep(0.0001)
        return time.perf_counter() - began

    def update(self, rows_each: int) -> list[str]:
        """Changes every other row, in transactions of so many."""
        self.reach_all()
        before = [sum(map(cpu_seconds, group)) for group in self.groups]
        began = time.perf_counter()
        for start in range(1, ROWS, rows_each):
            self.database.execute(f"UPDATE product SET value = value + 1 WHERE id BETWEEN "
                                  f"'{start:06}' AND '{start + rows_each - 1:06}'")
        seconds = time.perf_counter() - began
        behind = self.reach_all()
        database, nodes, redis = (
            sum(map(cpu_seconds, group)) - old for group, old in zip(self.groups, before)
        )
        return [f"{ROWS / seconds:,.0f}", f"{behind * 1e3:.0f}", f"{database:.2f}",
                f"{nodes:.2f} ({nodes / database:.0%})", f"{redis:.2f}"]


def each_database(options: Options) -> Iterator[tuple[str, Followed]]:
    for name in DATABASES:
        with contextlib.ExitStack() as stack:
            yield name, Followed(options, name, stack)


def run_delays(options: Options) -> Table:
    return Table(
        f"Milliseconds from sending an UPDATE until {NODES} nodes all answer with the new row",
        ["Database", "Median / p99 / longest"],
        [[name, spread([followed.reach_all() for _ in range(2000)])]
         for name, followed in each_database(options)],
    )


def run_bulk(options: Options) -> Table:
    return Table(
        f"Updating {ROWS:,} rows under {NODES} nodes",
        ["Database", "Rows a transaction", "Rows a second", "Behind at the end, ms",
         "Database, CPU s", "All nodes, CPU s", "Redis, CPU s"],
        [[name, f"{rows_each:,}", *followed.update(rows_each)]
         for name, followed in each_database(options) for rows_each in (ROWS, 1000)],
    )
