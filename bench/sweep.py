"""Hits with one thing varied at a time, to find cliffs. Each figure has at most three rounds."""

from dataclasses import dataclass
from functools import partial

from .harness import Options, Table, compare
from .servers import PRODUCT, Data, Site


@dataclass(frozen=True)
class Case:
    name: str
    data: Data = Data(keys=100_000, value_size=100)
    flags: str = "-P 32"
    threads: int = 1
    caches: int = 1


CASES = [
    Case("100,000 keys of 14 B, 100 B values, pipeline 32"),
    *(Case(f"Keys of {n:,} B", Data(100_000, 100, "p" * (n - 7) + ":")) for n in (100, 500)),
    Case("Values of 1 KB", Data(100_000, 1 << 10)),
    Case("Values of 64 KB, unpipelined", Data(2000, 64 << 10), "-P 1"),
    Case("Values of 1 MB, unpipelined", Data(200, 1 << 20), "-P 1"),
    *(Case(f"{n:,} keys", Data(n, 100)) for n in (1000, 1_000_000, 10_000_000)),
    *(Case(f"Zipf exponent {z}", flags=f"-P 32 -z {z}") for z in (0, 2)),
    Case("1 connection, unpipelined", flags="-c 1"),
    *(Case(f"{n:,} connections, unpipelined", flags=f"-c {n} -t 0.4") for n in (500, 5000)),
    Case("5,000 connections", flags="-c 5000 -P 32 -w 0.2 -t 0.5"),
    *(Case(f"{n} threads on the one core", threads=n) for n in (2, 8)),
    Case("200 caches", caches=200),
]


def measure(options: Options, case: Case) -> list[str]:
    with Site(options, case.data) as site:
        site.write_origin()
        caches = {f"c{n}": {**PRODUCT, "key": f"product{n}:{{id}}"} for n in range(1, case.caches)}
        caches["product"] = {**PRODUCT, "key": case.data.prefix + "{id}"}
        servers = [site.start_node(threads=case.threads, caches=caches),
                   site.start_redis(cores=(0,))]
        for server in servers:
            server.fill()
        rates = [partial(server.rate, case.flags) for server in servers]
        return compare(min(options.rounds, 3), rates).cells(".3g")


def run(options: Options) -> Table:
    return Table("Millions of GETs a server CPU-second (and Seawall's lead)",
                 ["Hits", "Seawall", "Redis"],
                 [[case.name, *measure(options, case)] for case in CASES])
