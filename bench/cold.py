"""Cold loads through a database, beside one prepared query a key on as many connections."""

import re
from functools import partial
from urllib.parse import urlsplit

from .databases import DATABASES, FIRST_ID, INTEGER_PREFIX, start_database, write_products
from .harness import BenchError, Goal, Options, Table, compare, find_program, output_of, pinned
from .servers import Data, Server, Site

DATA = Data(keys=300_000, value_size=100, prefix=INTEGER_PREFIX)
SCRIPT = f"""
function thread_init()
    connection = sysbench.sql.driver():connect()
    query = connection:prepare("SELECT value FROM product WHERE id = ?")
    id = query:bind_create(sysbench.sql.type.INT)
    query:bind_param(id)
end
function event()
    id:set(sysbench.rand.uniform({FIRST_ID}, {FIRST_ID + DATA.keys - 1}))
    query:execute()
end
"""


def rate_of_node(node: Server) -> float:
    """The few reads that memory or another's load answered do not count."""
    result = node.load_and_count("-b -P 32 -z 0")
    return result["ops_per_s"] * result["miss_share"] / 1e3


def rate_of_queries(site: Site, url: str, connections: int) -> float:
    parts = urlsplit(url)
    driver = "pgsql" if parts.scheme == "postgres" else "mysql"
    login = {"host": parts.hostname, "port": parts.port, "user": parts.username,
             "password": parts.password, "db": parts.path[1:]}
    count = 4000 if connections == 1 else 15000
    report = output_of([
        *pinned(0, 1), find_program("sysbench"), site.folder / "each.lua", f"--db-driver={driver}",
        *(f"--{driver}-{name}={value}" for name, value in login.items()),
        f"--threads={connections}", f"--events={count}", "run",
    ])
    rate = re.search(r"queries: +\d+ +\(([\d.]+) per sec", report)
    if not rate:
        raise BenchError(f"sysbench failed:\n{report}")
    return float(rate[1]) / 1e3


def run(options: Options) -> Table:
    table = Table("Thousands of rows a second (and Seawall's lead)",
                  ["Database", "Connections", "Seawall", "One query a key"])
    for name in DATABASES:
        with Site(options, DATA) as site:
            (site.folder / "each.lua").write_text(SCRIPT)
            database = start_database(site, name)
            write_products(database, DATA)
            for connections, label in ((1, "1 connection"), (10, "10 connections")):
                origin = {"url": database.url, "connections": connections}
                node = site.start_node((0, 1), origin, memory="1MB")
                result = compare(options.rounds, [
                    partial(rate_of_node, node),
                    partial(rate_of_queries, site, database.url, connections),
                ])
                table.rows.append([name, str(connections), *result.cells(".0f")])
                work = f"Cold loads, {name}, {label}"
                table.goals.append(Goal(work, "one query a key", 10, result.lead()))
    return table
