"""Skewed loads, and the commands that report on keys."""

import itertools
import json
import random

from .node import seawall


def zipf(key_count, skew, reads):
    """Ranks from 1, the most popular."""
    ranks = range(1, key_count + 1)
    weights = list(itertools.accumulate(rank**-skew for rank in ranks))
    return random.Random(7).choices(ranks, cum_weights=weights, k=reads)


def read_all(wire, names, depth=500):
    """GETs each key, in a pipeline. No value may have a line end."""
    end, rest = b"end of the batch", iter(names)
    while batch := list(itertools.islice(rest, depth)):
        lines = "".join(f"GET {name}\r\n" for name in batch).encode()
        wire.send(lines + b'ECHO "%s"\r\n' % end)
        replies = b""
        while not replies.endswith(end + b"\r\n"):
            replies += wire.input.read1(1 << 20) or b"\n-closed"
            assert b"\n-" not in replies, replies[-200:]


def keys(where, *flags):
    """`seawall keys --json` for a node or a configuration file."""
    done = seawall("keys", "-c", getattr(where, "config_path", where), "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
