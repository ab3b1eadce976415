"""Reads that are not all hits: invalidations, eviction, a slow origin and absent keys."""

import http.client
import itertools
import os
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Callable

from .databases import INTEGER_PREFIX, start_database, write_products
from .harness import BenchError, Comparison, Goal, Options, Table, compare
from .hits import PEERS
from .servers import PRODUCT, Data, Pipe, Server, Site

DATA = Data(keys=100_000, value_size=100)
# The name of each mix, its data, each server's memory and respload's flags.
MIXES = [
    ("5% invalidations", Data(100_000, 100, INTEGER_PREFIX), "256MB", "-D 0.05"),
    ("Steady eviction", Data(500_000, 100, INTEGER_PREFIX), "48MB", ""),
]
SLOW_S = 0.05


def mix_rate(server: Server, flags: str, miss_shares: list[float]) -> float:
    """A peer's client does cache-aside. Seawall's needs none, so the node counts its misses."""
    is_node = server.name == "Seawall"
    result = server.load_and_count(flags) if is_node else server.load(f"-a -e 3600 {flags}")
    miss_shares.append(result["miss_share"])
    return result["ops_per_cpu_s"] / 1e6


def run_mixes(options: Options) -> Table:
    table = Table("Millions of GETs and DELs a server CPU-second (and Seawall's lead)", [])
    for name, data, memory, flags in MIXES:
        with Site(options, data) as site:
            database = start_database(site, "PostgreSQL")
            write_products(database, data)
            # The backends to come will share the generator's core, and count for neither side.
            os.sched_setaffinity(database.server.child.pid, [max(os.sched_getaffinity(0))])
            node = site.start_node(origin={"url": database.url}, memory=memory)
            limit = "--maxmemory", memory, "--maxmemory-policy", "allkeys-lfu"
            servers = [node, *site.start_peers(*limit)]
            table.header = ["Pipeline 32", *(each.name for each in servers), "Loads a command"]
            shares: list[list[float]] = [[] for _ in servers]
            rates = [partial(mix_rate, server, f"-b -P 32 {flags}", own)
                     for server, own in zip(servers, shares)]
            for server in servers:
                server.fill()
            compare(3, rates)  # for each policy to settle
            result = compare(options.rounds, rates)
            loaded = " / ".join(f"{statistics.median(own[3:]):.3f}" for own in shares)
            table.rows.append([name, *result.cells(), loaded])
            table.goals.append(Goal(name, PEERS, 1.5, result.lead()))
    return table


class SlowOrigin(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        time.sleep(SLOW_S)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nslow")


def beside(node: Server, ask: Callable[[], object], seen: list[dict[str, float]]) -> float:
    """The p99 of hits, while `ask` is called again and again."""
    with ThreadPoolExecutor() as pool:
        hits = pool.submit(node.load, "-t 0.4")
        while not hits.done():
            ask()
    seen.append(hits.result())
    return seen[-1]["p99_us"]


def run_slow(options: Options) -> Table:
    with Site(options, DATA) as site, ThreadingHTTPServer(("127.0.0.1", 0), SlowOrigin) as origin:
        threading.Thread(target=origin.serve_forever, daemon=True).start()
        site.stack.callback(origin.shutdown)
        site.write_origin()
        address = f"127.0.0.1:{origin.server_port}"
        node = site.start_node(
            origins={"bench": {"url": "sqlite:bench.db"}, "slow": {"url": f"http://{address}"}},
            caches={"product": PRODUCT,
                    "slow": {"key": "slow:{id}", "origin": "slow", "path": "/{id}"}},
        )
        node.fill()
        pipe, direct = Pipe(node.port), http.client.HTTPConnection(address)
        numbers = itertools.count()

        def miss() -> None:
            pipe.call([f"GET slow:{next(numbers)}"])

        def bypass() -> None:
            """The origin and its caller take CPU time too, so the control runs them as well."""
            direct.request("GET", "/0")
            direct.getresponse().read()

        seen: list[list[dict[str, float]]] = [[], []]
        p99 = compare(options.rounds,
                      [partial(beside, node, ask, own) for ask, own in zip((miss, bypass), seen)])
    rates = Comparison([[each["ops_per_s"] for each in own] for own in seen])
    return Table(
        f"Unpipelined hits on 50 connections, beside one whose misses take {SLOW_S * 1e3:.0f} ms",
        ["The others'", "With the misses", "Without"],
        [["p99, µs", *p99.cells(".0f")], ["Hits a second", *rates.cells(",.0f")]],
        [Goal("Others' p99 beside a slow miss", "no miss", 1.05, p99.lead(), is_ceiling=True)],
    )


def run_absent(options: Options) -> Table:
    table = Table("Millions of GETs a server CPU-second (and the ratio)",
                  ["Uniform keys", "Absent, answered by the filter", "Hits"])
    with Site(options, DATA) as site:
        site.write_origin()
        node = site.start_node(cache={**PRODUCT, "filter": "trusted"})
        node.fill()
        pipe = Pipe(node.port)
        for name, flags in (("pipeline 32", "-z 0 -P 32"), ("unpipelined", "-z 0")):
            absent = partial(node.rate, f"{flags} -n -x product:9")
            result = compare(options.rounds, [absent, partial(node.rate, flags)])
            table.rows.append([name.capitalize(), *result.cells()])
            table.goals.append(Goal(f"Absent keys, {name}", "hits", 0.8, result.lead()))
        if pipe.figure("loads") > DATA.keys * 1.1:
            raise BenchError("over a tenth of the absent keys got past the filter")
    return table
