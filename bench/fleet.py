"""Nodes on a shared Redis: hits served from it, the spread of an invalidation, and its outage."""

import contextlib
import os
import shutil
import signal
import socket
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Iterator

from .harness import BenchError, Options, Table, compare, pinned
from .servers import Data, Server, find_peers, free_port, serving, write_origin

DATA = Data(keys=300_000, value_size=100)
NODE = """
listen: 127.0.0.1:{port}
redis: redis://127.0.0.1:{redis_port}
http: off
memory: 1MB
threads: 1
state_dir: state{port}
origins:
  bench: {{url: "sqlite:bench.db", double_delete: 0s}}
caches:
  product: {{key: "product:{{id}}", origin: bench, table: product, value: value, ttl: 1h}}
"""
TWEMPROXY = """
bench:
  listen: 127.0.0.1:{port}
  redis: true
  servers:
   - 127.0.0.1:{redis_port}:1
"""


class Fleet:
    """Redis on the generator's core, so that the proxy under test has the other to itself."""

    def __init__(self, options: Options, stack: contextlib.ExitStack) -> None:
        self.options = options
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_origin(self.folder / "bench.db", DATA)
        self.redis_port = port = free_port()
        command = [find_peers(options)[0], "--bind", "127.0.0.1", "--port", port, "--save", ""]
        self.redis_pid = self.serve([*pinned(1), *command], port)

    def serve(self, command: list[object], port: int) -> int:
        return self.stack.enter_context(serving(list(map(str, command)), port, self.folder))

    def start(self, name: str, command: list[object], config: str, fill_flags: str) -> Server:
        port = free_port()
        path = self.folder / f"{port}.yaml"
        path.write_text(config.format(port=port, redis_port=self.redis_port))
        pid = self.serve([*command, "-c", path], port)
        return Server(name, port, pid, self.options.tool("respload"), DATA, f"-b {fill_flags}")

    def start_node(self) -> Server:
        return self.start("Seawall", [self.options.seawall(), "serve"], NODE, "-r")

    def start_twemproxy(self) -> Server:
        program = shutil.which("nutcracker", path=f"{os.environ['PATH']}:/usr/sbin")
        if not program:
            raise BenchError("install nutcracker (twemproxy)")
        command: list[object] = [program, "--stats-addr=127.0.0.1", f"--stats-port={free_port()}"]
        return self.start("twemproxy", command, TWEMPROXY, "-l")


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


def rate(server: Server) -> float:
    return server.load("-b -w 0.05 -t 0.2 -P 32 -z 0")["ops_per_cpu_s"] / 1e6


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
        os.kill(fleet.redis_pid, fault)
        starts = []
        for number in range(count):
            starts.append(time.perf_counter())
            client.send("GET", fault * count + number)
            time.sleep(0.001)
        delays = [float(end) - start for start, end in zip(starts, ends.result())]
    os.kill(fleet.redis_pid, signal.SIGCONT)
    time.sleep(1.5)  # for the node to find Redis again
    return delays


def run_hits(options: Options) -> Table:
    with contextlib.ExitStack() as stack:
        fleet = Fleet(options, stack)
        servers = [fleet.start_node(), fleet.start_twemproxy()]
        for server in servers:
            server.fill()
        cells = compare(options.rounds, [partial(rate, server) for server in servers])
    return Table(
        "Millions of commands a proxy CPU-second (and Seawall's lead)",
        ["Hits served from Redis", *(server.name for server in servers)],
        [["100 B, pipeline 32", *cells]],
    )


def run_delays(options: Options) -> Table:
    table = Table("Milliseconds in a fleet", ["Wait", "Median / p99 / longest"])
    with contextlib.ExitStack() as stack:
        fleet = Fleet(options, stack)
        writer, reader = (Client(fleet.start_node(), stack) for _ in range(2))
        delays = list(invalidation_delays(fleet, writer, reader))
        table.rows.append(["From a DEL to the new row on another node", spread(delays)])
        for name, fault in (("freezes", signal.SIGSTOP), ("is killed", signal.SIGKILL)):
            delays = outage_delays(fleet, reader, fault)
            table.rows.append([f"Reads in the second after Redis {name}", spread(delays)])
    return table
