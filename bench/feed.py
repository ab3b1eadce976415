"""A database's feed: how soon a commit reaches every node, and what a bulk update costs."""

import time
from typing import Iterator

from .databases import DATABASES, start_database
from .fleet import Client, spread
from .harness import Options, Table
from .servers import PRODUCT, Data, Site, cpu_seconds

ROWS = 500_000
NODES = 3


class Followed:
    """A table, and nodes that follow it. With so many processes, none is pinned to a core."""

    def __init__(self, site: Site, name: str) -> None:
        self.database = start_database(site, name)
        self.database.execute("CREATE TABLE product (id CHAR(6) PRIMARY KEY, value INTEGER)")
        self.database.insert("product", ((f"{number:06}", 0) for number in range(ROWS)))
        redis = site.start_redis(cores=(0, 1))
        origin = {"url": self.database.url, "feed": True}
        nodes = [site.start_node((0, 1), origin, PRODUCT, redis=redis.url()) for _ in range(NODES)]
        self.clients = [Client(node, site.stack) for node in nodes]
        self.groups = [[self.database.server.child.pid], [node.pid for node in nodes], [redis.pid]]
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
        with Site(options, Data(ROWS, 0)) as site:
            yield name, Followed(site, name)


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
