"""Runs three nodes under mixed traffic and a fault every few seconds, and checks the promises."""

import argparse
import contextlib
import itertools
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from pathlib import Path
from time import monotonic

from . import probes
from .faults import Faults
from .gauge import Gauge
from .ledger import Ledger
from .rig import Rig
from .traffic import READERS, WRITERS, Reader, Writer
from .verdict import CHECKS, Verdict


@contextlib.contextmanager
def running(actors, verdict):
    """Calls each actor's `step`, which gives the pause before the next, on a thread of its own."""
    stop = threading.Event()

    def work(actor):
        try:
            while not stop.wait(actor.step()):
                pass
        except Exception:
            verdict.check("answer", False, traceback.format_exc)

    threads = [threading.Thread(target=work, args=[actor], daemon=True) for actor in actors]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
    for thread in threads:
        thread.join()


def soak(rig, options):
    verdict = Verdict()
    ledger, faults = Ledger(rig, verdict), Faults(rig, verdict, options.seed)
    gauges = [Gauge(ledger, node) for node in rig.nodes]
    readers = [Reader(ledger, f"{options.seed} reader {i}") for i in range(READERS)]
    writers = [Writer(ledger, f"{options.seed} writer {i}", i) for i in range(WRITERS)]
    with running(gauges + readers + writers, verdict):
        for number in itertools.count():
            if monotonic() - verdict.began > options.minutes * 60:
                break
            faults.strike()
            probes.check_limits(rig, verdict, faults.random.choice([0.9, 1.9, 2.9]))
            for node in rig.nodes:
                assert node.running, f"node {node.index} ended with {node.child.returncode}"
            probes.check_one_load(rig, verdict, number)
    verdict.say("comparing every key with its row")
    probes.check_end(rig, verdict)
    for gauge in gauges:
        gauge.step()
        faults.end(gauge.node, signal.SIGTERM)
    return verdict, [gauge.judge() for gauge in gauges]


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6),
                        help="chooses the faults and the keys, but not the timing")
    parser.add_argument("--sabotage", action="store_true",
                        help="break every promise on purpose; succeeds if every check fails")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder, began = Path(tempfile.mkdtemp(prefix="seawall-soak-")), monotonic()
    print(f"Seed {options.seed}. The logs are in {folder}, and stay if it fails.", flush=True)
    with contextlib.ExitStack() as stack:
        verdict, memory_lines = soak(Rig(stack, folder, options.sabotage), options)
    cores = sum(os.times()[:4]) / (monotonic() - began)

    print(f"\n{'check':14}{'made':>10}{'failed':>8}")
    for name, meaning in CHECKS.items():
        print(f"{name:14}{verdict.counts[name]:10}{verdict.failures[name]:8}  {meaning}")
    print(*memory_lines, sep="\n")
    counts = verdict.counts
    passed = all(counts[name] and bool(verdict.failures[name]) == options.sabotage
                 for name in CHECKS)
    print(f"{'PASSED' if passed else 'FAILED'}: seed {options.seed}, {options.minutes:g} minutes,"
          f" {counts['faults']} faults, {counts['value']} values read, {counts['refusals']}"
          f" refusals, {counts['writes']} writes, {cores:.2f} cores")
    if passed:
        shutil.rmtree(folder)
    return not passed


sys.exit(main())
