"""Commands passed through to Redis, beside twemproxy."""

import contextlib
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

from .harness import BenchError, Options, Table, compare
from .servers import Data, Server, find_peers, free_port, serving

SEAWALL = """
listen: 127.0.0.1:{port}
http: off
threads: 1
state_dir: state
redis: redis://127.0.0.1:{redis}
"""
# One cache makes Seawall look for each key in memory and among the patterns first.
CACHE = """
origins:
  bench: {url: "sqlite:bench.db"}
caches:
  other: {key: "other:{id}", origin: bench, query: "SELECT {id}"}
"""
TWEMPROXY = """
pool:
  listen: 127.0.0.1:{port}
  redis: true
  servers: ["127.0.0.1:{redis}:1"]
"""
WORKLOADS = {"100 B, pipeline 32": "-P 32", "100 B, unpipelined": "-P 1"}


def rate(server: Server, flags: str) -> float:
    return server.load(f"-b -w 0.05 -t 0.3 {flags}")["ops_per_cpu_s"] / 1e6


def run(options: Options) -> Table:
    nutcracker = shutil.which("nutcracker", path=f"{os.environ['PATH']}:/usr/sbin")
    if not nutcracker:
        raise BenchError("install nutcracker")
    data, respload = Data(keys=100_000, value_size=100), options.tool("respload")
    table = Table("Millions of GETs a proxy CPU-second (and Seawall's lead)",
                  ["Pass-through", "Seawall", "twemproxy"])
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis, ours, theirs = free_port(), free_port(), free_port()
        (folder / "bench.db").touch()
        (folder / "seawall.yaml").write_text(SEAWALL.format(port=ours, redis=redis) + CACHE)
        (folder / "pool.yaml").write_text(TWEMPROXY.format(port=theirs, redis=redis))

        def start(name: str, port: int, *command: object) -> Server:
            pid = stack.enter_context(serving([str(word) for word in command], port, folder))
            return Server(name, port, pid, respload, data, "-l")

        behind = start("Redis", redis, find_peers(options)[0], "--bind", "127.0.0.1",
                       "--port", redis, "--save", "")
        behind.fill()
        # Redis shares the generator's core, so that each proxy has the other to itself.
        os.sched_setaffinity(behind.pid, [max(os.sched_getaffinity(0))])
        proxies = [
            start("Seawall", ours, options.seawall(), "serve"),
            start("twemproxy", theirs, nutcracker, "-c", "pool.yaml", "-a", "127.0.0.1",
                  "-s", free_port()),
        ]
        for name, flags in WORKLOADS.items():
            contenders = [partial(rate, proxy, flags) for proxy in proxies]
            table.rows.append([name, *compare(options.rounds, contenders)])
    return table
