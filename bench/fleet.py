"""Nodes on a shared Redis: hits served from it, the spread of an invalidation, and its outage."""

import contextlib
import os
import signal
import socket
import sqlite3
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Iterator

from .harness import BenchError, Options, Table, compare
from .servers import PRODUCT, SQLITE, Data, Server, Settings, Site

DATA = Data(keys=300_000, value_size=100)


class Fleet(Site):
    def __init__(self, options: Options) -> None:
        super().__init__(options, DATA)
        self.write_origin()
        self.redis = self.start_redis()

    def join(self, memory: str = "1MB", cache: Settings = PRODUCT, **top: object) -> Server:
        origin = {**SQLITE, "double_delete": "0s"}
        return self.start_node((0,), origin, cache, redis=self.redis.url(), memory=memory, **top)


class Client:
    def __init__(self, server: Server, stack: contextlib.ExitStack) -> None:
        self.socket = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def send(self, command: str, number: int) -> None:
        self.socket.sendall(f"{command} product:{number:06}\r\n".encode())

    def receive(self) -> bytes:
        line = self.replies.readline()
        if line[:1] not in (b"$", b":") or line == b"$-1\r\n":
            raise BenchError(f"a request failed: {line!r}")
        return self.replies.readline().rstrip() if line[:1] == b"$" else line

    def get(self, number: int) -> bytes:
        self.send("GET", number)
        return self.receive()


def spread(delays: list[float]) -> str:
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    return f"{cuts[49] * 1e3:.2f} / {cuts[98] * 1e3:.2f} / {max(delays) * 1e3:.2f}"


def invalidation_delays(fleet: Fleet, writer: Client, reader: Client) -> Iterator[float]:
    """From sending DEL to one node until another has answered with the new row."""
    with contextlib.closing(sqlite3.connect(fleet.folder / "bench.db")) as database:
        database.execute("PRAGMA synchronous = OFF")
        for version in range(2000):
            reader.get(0)
            with database:
                database.execute("UPDATE product SET value = ? WHERE id = '000000'", (version,))
            began = time.perf_counter()
            writer.send("DEL", 0)
            while reader.get(0) != b"%d" % version:
                pass
            yield time.perf_counter() - began
            writer.receive()


def outage_delays(fleet: Fleet, client: Client, fault: signal.Signals) -> list[float]:
    """A cold read each millisecond, answered or not, for the second after the fault."""
    count = 1000
    with ThreadPoolExecutor() as pool:
        ends = pool.submit(lambda: [client.receive() and time.perf_counter() for _ in range(count)])
        os.kill(fleet.redis.pid, fault)
        starts = []
        for number in range(count):
            starts.append(time.perf_counter())
            client.send("GET", fault * count + number)
            time.sleep(0.001)
        delays = [float(end) - start for start, end in zip(starts, ends.result())]
    os.kill(fleet.redis.pid, signal.SIGCONT)
    time.sleep(1.5)  # for the node to find Redis again
    return delays


def run_hits(options: Options) -> Table:
    with Fleet(options) as fleet:
        servers = [fleet.join(), fleet.start_twemproxy(fleet.redis)]
        for server in servers:
            server.fill()
        rates = [partial(server.rate, "-b -P 32 -z 0") for server in servers]
        cells = compare(options.rounds, rates).cells()
    return Table(
        "Millions of commands a proxy CPU-second (and Seawall's lead)",
        ["Hits served from Redis", *(server.name for server in servers)],
        [["100 B, pipeline 32", *cells]],
    )


def run_delays(options: Options) -> Table:
    table = Table("Milliseconds in a fleet", ["Wait", "Median / p99 / longest"])
    with Fleet(options) as fleet:
        writer, reader = (Client(fleet.join(), fleet.stack) for _ in range(2))
        delays = list(invalidation_delays(fleet, writer, reader))
        table.rows.append(["From a DEL to the new row on another node", spread(delays)])
        for name, fault in (("freezes", signal.SIGSTOP), ("is killed", signal.SIGKILL)):
            delays = outage_delays(fleet, reader, fault)
            table.rows.append([f"Reads in the second after Redis {name}", spread(delays)])
    return table
