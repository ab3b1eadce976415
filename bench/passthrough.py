"""Commands passed through to Redis, beside twemproxy."""

import contextlib
from functools import partial

from .fleet import NODE, Fleet
from .harness import Options, Table, compare
from .servers import Server

# The node keeps a cache, so it looks for each key in memory and among the patterns first.
CONFIG = NODE.replace('"product:', '"other:')
WORKLOADS = {"100 B, pipeline 32": "-P 32", "100 B, unpipelined": "-P 1"}


def rate(server: Server, flags: str) -> float:
    return server.load(f"-b -w 0.05 -t 0.3 {flags}")["ops_per_cpu_s"] / 1e6


def run(options: Options) -> Table:
    table = Table("Millions of GETs a proxy CPU-second (and Seawall's lead)",
                  ["Pass-through", "Seawall", "twemproxy"])
    with contextlib.ExitStack() as stack:
        fleet = Fleet(options, stack)
        node = fleet.start("Seawall", [options.seawall(), "serve"], CONFIG, "-l")
        node.fill()
        proxies = [node, fleet.start_twemproxy()]
        for name, flags in WORKLOADS.items():
            contenders = [partial(rate, proxy, flags) for proxy in proxies]
            table.rows.append([name, *compare(options.rounds, contenders)])
    return table
