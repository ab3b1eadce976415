"""Runs benchmarks and prints each as a Markdown table, then the goals, which it also draws."""

import argparse
import os
import resource
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Callable

from . import (
    cold, defences, feed, fleet, goals, hit_ratio, hits, http_hits, library, misses, overhead,
    passthrough, scale, sweep
)
from .harness import ROOT, BenchError, Goal, Options, Table, describe_machine

BENCHMARKS: dict[str, Callable[[Options], Table]] = {
    "hits": hits.run,
    "mixes": misses.run_mixes,
    "slow_miss": misses.run_slow,
    "http": http_hits.run,
    "library": library.run,
    "cold": cold.run,
    "absent": misses.run_absent,
    "scale": scale.run,
    "defences": defences.run,
    "fleet_hits": fleet.run_hits,
    "fleet_delays": fleet.run_delays,
    "feed_delays": feed.run_delays,
    "feed_bulk": feed.run_bulk,
    "passthrough": passthrough.run,
    "overhead": overhead.run,
    "hit_ratio": hit_ratio.run,
    "sweep": sweep.run,
}


def parse_arguments() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME",
        help=f"any of {', '.join(BENCHMARKS)}; default: all but sweep")
    add("--rounds", type=int, default=13, help="paired rounds for each figure; default: 13")
    add("--traces", type=Path, metavar="FOLDER", help="cache traces, for hit_ratio")
    add("--peer", type=Path, action="append", default=[], metavar="PROGRAM",
        help="a redis-server or valkey-server to compare with; may be repeated")
    add("--build", type=Path, default=os.environ.get("SEAWALL_BUILD", ROOT / "build"),
        metavar="FOLDER", help="a release build; default: build")
    given = parser.parse_args()
    for name in given.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name}; choose from {', '.join(BENCHMARKS)}")
    if given.rounds < 1:
        parser.error("--rounds must be at least 1")
    names = given.names or [name for name in BENCHMARKS if name != "sweep"]
    if "hit_ratio" in names and not given.traces:
        if given.names:
            parser.error("hit_ratio needs --traces FOLDER")
        print("Leaving out hit_ratio, which needs --traces FOLDER.", file=sys.stderr)
        names.remove("hit_ratio")
    peers = tuple(peer.absolute() for peer in given.peer)
    return names, Options(given.build.resolve(), given.rounds, given.traces, peers)


def main() -> None:
    names, options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    print(describe_machine())
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    measured: list[Goal] = []
    failed = []
    for name in names:
        began = time.monotonic()
        try:
            table = BENCHMARKS[name](options)
        except Exception as error:  # one failure must not lose the other figures
            cause = error if isinstance(error, BenchError) else traceback.format_exc()
            print(f"\nbench: {name}: {cause}", file=sys.stderr)
            failed.append(name)
            continue
        print(f"\n## {name} ({time.monotonic() - began:.0f} s)\n\n{table}", flush=True)
        measured += table.goals
    if measured:
        chart = options.build / "performance.svg"
        chart.write_text(goals.draw(measured), encoding="utf-8")
        print(f"\n## goals\n\n{goals.tabulate(measured)}\n\nThe chart is {chart}.")
    if failed:
        sys.exit(f"bench: {', '.join(failed)} failed")


if __name__ == "__main__":
    main()
