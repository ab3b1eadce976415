"""Counts what was checked and what failed. For any thread."""

import collections
import threading
from time import monotonic

CHECKS = {
    "value": "A read gives a value that its row has had, or nil if it has been absent.",
    "invalidation": "No read on a node is older than a DEL or SET that has returned there.",
    "strict": "Nor, in a strict cache or passing through, than one that has returned anywhere.",
    "fleet": "Nor than one that the node has heard, or unless stale, has had max_unconfirmed to.",
    "feed": "The same for a commit that the feed tells of.",
    "ttl": "No value outlives its row by more than ttl.",
    "answer": "Each request gets one reply of its kind, by its deadline.",
    "one load": "A key that a crowd misses on every node is loaded once.",
    "limits": "The database sees no more than rate and connections.",
    "alive": "A node ends only when told to, and then cleanly.",
    "end": "At the end, every key on every node equals its row.",
    "memory": "Resident memory is flat, and within the budget and the stated buffers.",
}
SHOWN = 5  # failures of each check


class Verdict:
    def __init__(self):
        self.began = monotonic()
        self.counts = collections.Counter()
        self.failures = collections.Counter()
        self.lock = threading.Lock()

    def say(self, line):
        print(f"{monotonic() - self.began:7.1f}  {line}\n", end="", flush=True)

    def count(self, name, amount=1):
        with self.lock:
            self.counts[name] += amount

    def check(self, name, holds, evidence):
        """`evidence` is a function that describes the failure."""
        with self.lock:
            self.counts[name] += 1
            self.failures[name] += not holds
            if not holds and self.failures[name] <= SHOWN:
                self.say(f"FAILED {name}: {evidence()}")
