"""Runs benchmarks and prints each as a Markdown table."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import Callable

from . import defences, feed, fleet, hit_ratio, hits, library, overhead, passthrough
from .harness import ROOT, BenchError, Options, Table, describe_machine

BENCHMARKS: dict[str, Callable[[Options], Table]] = {
    "defences": defences.run,
    "hits": hits.run,
    "fleet_hits": fleet.run_hits,
    "fleet_delays": fleet.run_delays,
    "feed_delays": feed.run_delays,
    "feed_bulk": feed.run_bulk,
    "passthrough": passthrough.run,
    "library": library.run,
    "overhead": overhead.run,
    "hit_ratio": hit_ratio.run,
}


def parse_arguments() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all")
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
    names = given.names or list(BENCHMARKS)
    if "hit_ratio" in names and not given.traces:
        if given.names:
            parser.error("hit_ratio needs --traces FOLDER")
        print("Leaving out hit_ratio, which needs --traces FOLDER.", file=sys.stderr)
        names.remove("hit_ratio")
    peers = tuple(peer.absolute() for peer in given.peer)
    return names, Options(given.build.resolve(), given.rounds, given.traces, peers)


def main() -> None:
    names, options = parse_arguments()
    print(describe_machine())
    try:
        for name in names:
            print(f"\n{BENCHMARKS[name](options)}", flush=True)
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
