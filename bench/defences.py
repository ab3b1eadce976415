"""What the origin and ordinary readers see of an expiry wave and of a flood of absent keys."""

import contextlib
import itertools
import multiprocessing
import re
import socket
import sqlite3
import statistics
import time
from collections import Counter
from typing import Callable, Iterable

from .fleet import DATA, NODE, Client, Fleet
from .harness import BenchError, Options, Table
from .servers import Server

WAVE_KEYS = 100_000
WAVE_TTL_S = 20
READS_A_SECOND = 40_000
STEP_KEYS = 20


class Pipe:
    """Sends commands together, and reads their replies, none of which is an array."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.replies = self.socket.makefile("rb")

    def call(self, commands: Iterable[str]) -> list[bytes | None]:
        lines = [f"{command}\r\n" for command in commands]
        self.socket.sendall("".join(lines).encode())
        return [self.receive() for _ in lines]

    def receive(self) -> bytes | None:
        line = self.replies.readline()
        if line[:1] in (b"-", b""):
            raise BenchError(f"a request failed: {line!r}")
        if line[:1] != b"$":
            return line
        return None if line == b"$-1\r\n" else self.replies.read(int(line[1:]) + 2)[:-2]

    def figure(self, name: str) -> int:
        info = self.call(["INFO seawall"])[0] or b""
        return int(re.findall(rb"[:,]%s=(\d+)" % name.encode(), info)[0])


def start_node(fleet: Fleet, cache_options: str) -> Server:
    config = NODE.replace("1MB", "256MB").replace("ttl: 1h", cache_options)
    config = config.replace("http: off", "http: off\nnamespace: n{port}")
    return fleet.start("Seawall", [fleet.options.seawall(), "serve"], config, "")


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
    pipe = Pipe(start_node(fleet, f"ttl: {WAVE_TTL_S}s").port)

    def read(numbers: range) -> None:
        pipe.call(f"GET product:{number:06}" for number in numbers)

    return peak_queries(read, lambda: pipe.figure("queries"))


def wave_of_cache_aside(fleet: Fleet) -> int:
    pipe, database = Pipe(fleet.redis_port), sqlite3.connect(fleet.folder / "bench.db")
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
    node = start_node(fleet, "ttl: 1h")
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
    with contextlib.ExitStack() as stack:
        fleet = Fleet(options, stack)
        rows = flood_rows(fleet)
        for name, wave in (("Seawall", wave_of_seawall), ("cache-aside", wave_of_cache_aside)):
            rows.append([f"Peak queries a second as the keys expire: {name}", f"{wave(fleet):,}"])
    return Table("With default settings", ["Figure", "Value"], rows)
