"""What the origin and ordinary readers see of an expiry wave and of a flood of absent keys."""

import itertools
import multiprocessing
import sqlite3
import statistics
import time
from collections import Counter
from typing import Callable

from .fleet import DATA, Client, Fleet
from .harness import Options, Table
from .servers import PRODUCT, Pipe, Server

WAVE_KEYS = 100_000
WAVE_TTL_S = 20
READS_A_SECOND = 40_000
STEP_KEYS = 20


def start_node(fleet: Fleet, ttl: str) -> Server:
    return fleet.join("256MB", {**PRODUCT, "ttl": ttl}, namespace=f"n{ttl}")


def peak_queries(read: Callable[[range], None], queries: Callable[[], int]) -> int:
    """Loads every key, and reads them in turn until all have expired: the busiest second."""
    for first in range(0, WAVE_KEYS, 1000):
        read(range(first, first + 1000))
    began, before = time.monotonic(), queries()
    by_second: Counter[int] = Counter()
    for done in itertools.count(0, STEP_KEYS):
        time.sleep(max(began + done / READS_A_SECOND - time.monotonic(), 0))
        read(range(done % WAVE_KEYS, done % WAVE_KEYS + STEP_KEYS))
        second = int(time.monotonic() - began)
        if second not in by_second:
            now = queries()
            by_second[second], before = now - before, now
        if second > WAVE_TTL_S + 2:
            break
    return max(by_second.values())


def wave_of_seawall(fleet: Fleet) -> int:
    pipe = Pipe(start_node(fleet, f"{WAVE_TTL_S}s").port)

    def read(numbers: range) -> None:
        pipe.call(f"GET product:{number:06}" for number in numbers)

    return peak_queries(read, lambda: pipe.figure("queries"))


def wave_of_cache_aside(fleet: Fleet) -> int:
    pipe, database = Pipe(fleet.redis.port), sqlite3.connect(fleet.folder / "bench.db")
    queries = 0

    def read(numbers: range) -> None:
        nonlocal queries
        ids = [f"{number:06}" for number in numbers]
        missed = [id for id, hit in zip(ids, pipe.call(f"GET {id}" for id in ids)) if not hit]
        queries += len(missed)
        select = "SELECT id, value FROM product WHERE id = ?"
        rows = (database.execute(select, (id,)).fetchone() for id in missed)
        pipe.call(f"SET {id} {value} EX {WAVE_TTL_S}" for id, value in rows)

    return peak_queries(read, lambda: queries)


def flood(port: int) -> None:
    pipe = Pipe(port)
    for first in range(DATA.keys, DATA.keys + 5_000_000, 200):
        pipe.call(f"GET product:{number}" for number in range(first, first + 200))


def cold_p99_ms(client: Client, numbers: range) -> float:
    delays = []
    for number in numbers:
        time.sleep(0.001)
        began = time.perf_counter()
        client.get(number)
        delays.append(time.perf_counter() - began)
    return statistics.quantiles(delays, n=100)[98] * 1e3


def flood_rows(fleet: Fleet) -> list[list[str]]:
    node = start_node(fleet, "1h")
    client, pipe = Client(node, fleet.stack), Pipe(node.port)
    quiet_ms = cold_p99_ms(client, range(3000))
    attacker = multiprocessing.Process(target=flood, args=(node.port,))
    attacker.start()
    try:
        while attacker.is_alive() and not pipe.figure("filter_builds"):
            time.sleep(0.01)
        began, before = time.monotonic(), pipe.figure("suspects")
        flooded_ms = cold_p99_ms(client, range(3000, 6000))
        pace = (pipe.figure("suspects") - before) / (time.monotonic() - began)
    finally:
        attacker.kill()
        attacker.join()
    return [
        ["p99 of cold reads, when quiet", f"{quiet_ms:.2f} ms"],
        [f"The same during a flood of {pace:,.0f} absent keys a second", f"{flooded_ms:.2f} ms"],
    ]


def run(options: Options) -> Table:
    with Fleet(options) as fleet:
        rows = flood_rows(fleet)
        for name, wave in (("Seawall", wave_of_seawall), ("cache-aside", wave_of_cache_aside)):
            rows.append([f"Peak queries a second as the keys expire: {name}", f"{wave(fleet):,}"])
    return Table("With default settings", ["Figure", "Value"], rows)
