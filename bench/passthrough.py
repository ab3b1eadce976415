"""Commands passed through to Redis, beside twemproxy."""

from functools import partial

from .harness import Options, Table, compare
from .servers import Data, Site

# One cache makes Seawall look for each key in memory and among the patterns first.
OTHER = {"key": "other:{id}", "origin": "bench", "query": "SELECT {id}"}
WORKLOADS = {"100 B, pipeline 32": "-b -P 32", "100 B, unpipelined": "-b -P 1"}


def run(options: Options) -> Table:
    table = Table("Millions of GETs a proxy CPU-second (and Seawall's lead)",
                  ["Pass-through", "Seawall", "twemproxy"])
    with Site(options, Data(keys=100_000, value_size=100)) as site:
        (site.folder / "bench.db").touch()
        redis = site.start_redis()
        redis.fill()
        proxies = [site.start_node(cache=OTHER, redis=redis.url()), site.start_twemproxy(redis)]
        for name, flags in WORKLOADS.items():
            contenders = [partial(proxy.rate, flags) for proxy in proxies]
            table.rows.append([name, *compare(options.rounds, contenders).cells()])
    return table
