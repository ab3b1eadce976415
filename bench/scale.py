"""The jobs that visit every key, at two sizes: their time and their working memory."""

import contextlib
import re
import sqlite3
import subprocess
import time
from pathlib import Path
from typing import Callable

from .harness import BenchError, Goal, Options, Table, pinned
from .servers import PRODUCT, Data, Pipe, Server, Site

SIZES = 1_000_000, 10_000_000
LIMIT_S = 300


def peak_bytes(pid: int) -> int:
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) * 1024 if peak else 0


def wait_for(is_done: Callable[[], object]) -> float:
    began = time.monotonic()
    while not is_done():
        if time.monotonic() - began > LIMIT_S:
            raise BenchError(f"a job took over {LIMIT_S} s")
        time.sleep(0.01)
    return time.monotonic() - began


def run_command(site: Site, node: Server, *words: str) -> tuple[float, int]:
    """Its seconds and its peak memory. The kernel's count at exit would include this process's."""
    command = [*pinned(0, 1), str(site.options.seawall()), *words,
               "-c", str(site.config_of(node.port))]
    log, peaks = site.folder / "command.log", []
    with open(log, "w") as out:
        child = subprocess.Popen(command, cwd=site.folder, stdout=out, stderr=out)
    site.stack.callback(child.kill)

    def has_ended() -> bool:
        peaks.append(peak_bytes(child.pid))
        return child.poll() is not None

    seconds = wait_for(has_ended)
    if child.returncode != 0:
        raise BenchError(f"seawall {words[0]} failed:\n{log.read_text()}")
    return seconds, max(peaks)


def build_filter(site: Site) -> tuple[float, int]:
    """The node's memory, less the filter that is the job's result."""
    node = site.start_node((0, 1), cache={**PRODUCT, "filter": "on"})
    pipe = Pipe(node.port)
    seconds = wait_for(lambda: pipe.figure("filter_builds"))
    return seconds, peak_bytes(node.pid) - pipe.figure("filter_bytes")


def warm(site: Site) -> tuple[float, int]:
    """The command's memory and the node's, whose budget is full at either size."""
    node = site.start_node((0, 1), memory="32MB")
    seconds, peak = run_command(site, node, "warm", "product")
    return seconds, peak + peak_bytes(node.pid)


def find_big_keys(site: Site) -> tuple[float, int]:
    redis = site.start_redis("--enable-debug-command", "local")
    Pipe(redis.port).call([f"DEBUG POPULATE {site.data.keys} shop:item", "SETRANGE big 99999 x"])
    return run_command(site, site.start_node(redis=redis.url()), "keys", "--big")


JOBS = {"Filter build": build_filter, "warm": warm, "keys --big": find_big_keys}


def measure(options: Options, keys: int) -> list[tuple[float, int]]:
    with Site(options, Data(keys, 0)) as site:
        with contextlib.closing(sqlite3.connect(site.folder / "bench.db")) as database:
            database.executescript(f"""
                PRAGMA synchronous = OFF;
                CREATE TABLE product (id INTEGER PRIMARY KEY, value TEXT NOT NULL);
                WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT {keys})
                INSERT INTO product SELECT id, 'product ' || id FROM n""")
        return [job(site) for job in JOBS.values()]


def run(options: Options) -> Table:
    table = Table("Seconds, and peak resident memory", ["Job", *(f"{n:,} keys" for n in SIZES)])
    times, memories = [], []
    for name, small, large in zip(JOBS, *(measure(options, keys) for keys in SIZES)):
        table.rows.append([name, *(f"{s:.1f} s, {b / 2**20:.0f} MB" for s, b in (small, large))])
        times.append(large[0] / small[0] * SIZES[0] / SIZES[1])
        memories.append(large[1] / small[1])
    table.goals = [
        Goal(f"Scans of 10 million keys, {what}", "1 million", 1.25, max(ratios), is_ceiling=True)
        for what, ratios in (("time a key", times), ("memory", memories))
    ]
    return table
