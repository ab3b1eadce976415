"""Reads a node's figures and its resident memory several times a second, and judges the latter."""

import collections
import contextlib
import os
import re
import statistics
from pathlib import Path
from time import monotonic

import redis

from .rig import CLIENT_MEMORY_MB, MEMORY_MB

MB = 1 << 20
BUFFERS_MB = CLIENT_MEMORY_MB + 35  # as docs/memory.md states
MOST_MB = 1.15 * MEMORY_MB + BUFFERS_MB
MOST_GROWTH_MB = 0.05 * MEMORY_MB

Sample = collections.namedtuple("Sample", "pid resident peak tier descriptors")


class Gauge:
    def __init__(self, ledger, node):
        self.ledger, self.node = ledger, node
        self.samples = []

    def step(self):
        with contextlib.suppress(redis.RedisError, OSError, KeyError):  # the node is down
            pid, asked = self.node.child.pid, monotonic()
            info = self.node.client.info("seawall")
            self.ledger.note_info(self.node, asked, info)
            status = dict(re.findall(r"(\w+):\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text()))
            self.samples.append(Sample(
                pid, int(status["VmRSS"]) / 1024, int(status["VmHWM"]) / 1024,
                info["memory_used_bytes"] / MB, len(os.listdir(f"/proc/{pid}/fd"))))
        return 0.25

    def judge(self):
        """Returns a line of figures.

        Faults empty the memory tier, so flatness is of what lies outside it, from the second
        quarter of the run to the last. It is judged of a node that has lived throughout.
        """
        samples, size = self.samples, len(self.samples) // 4
        quarters = [samples[i * size:(i + 1) * size] for i in range(4)]
        outside = [statistics.median(s.resident - s.tier for s in part) for part in quarters]
        descriptors = [statistics.median_low(s.descriptors for s in part) for part in quarters]
        peak, lives = max(s.peak for s in samples), len({s.pid for s in samples})
        line = (f"node {self.node.index}: {lives} lives; peak {peak:.0f} MB of {MOST_MB:.0f}"
                f", tier {max(s.tier for s in samples):.0f}; by quarter, outside the tier"
                f" {' '.join(f'{mb:.1f}' for mb in outside)} MB"
                f", descriptors {' '.join(map(str, descriptors))}")
        is_flat = lives > 1 or outside[3] - outside[1] <= MOST_GROWTH_MB
        self.ledger.verdict.check("memory", peak <= MOST_MB and is_flat, lambda: line)
        return line
