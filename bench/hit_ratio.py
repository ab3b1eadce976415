"""Hit ratios on traces of one key a line, beside LRU."""

import json
import lzma
import statistics
import subprocess
from collections import OrderedDict
from pathlib import Path

from .harness import BenchError, Options, Table

# The sizes at which public traces are measured. Any other trace gets a tenth of its distinct keys.
ENTRIES = {
    "corda": 512,
    "gli": 500,
    "loop": 512,
    "multi3": 2000,
    "oltp": 1000,
    "orm-busy": 2500,
    "web07": 1200,
}


def lru_hit_ratio(keys: list[bytes], entries: int) -> float:
    cache: OrderedDict[bytes, int] = OrderedDict()
    hits = 0
    for key in keys:
        hits += cache.pop(key, 0)
        cache[key] = 1
        if len(cache) > entries:
            cache.popitem(last=False)
    return hits / len(keys)


def seawall_hit_ratio(program: Path, keys: list[bytes], entries: int) -> float:
    command = [str(program), "plan", "--trace", "-", "--entries", str(entries), "--json"]
    return float(json.loads(subprocess.check_output(command, input=b"\n".join(keys)))["hit_ratio"])


def read_keys(path: Path) -> list[bytes]:
    text = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return [key for line in text.splitlines() if (key := line.strip())]


def run(options: Options) -> Table:
    assert options.traces
    paths = sorted([*options.traces.glob("*.txt"), *options.traces.glob("*.txt.xz")])
    if not paths:
        raise BenchError(f"{options.traces} has no *.txt or *.txt.xz")
    program = options.seawall()
    table = Table("Hit ratio", ["Trace", "Entries", "Seawall", "LRU"])
    ratios = []
    for path in paths:
        name, keys = path.name.partition(".txt")[0], read_keys(path)
        entries = ENTRIES.get(name) or len(set(keys)) // 10 + 1
        ratios.append((seawall_hit_ratio(program, keys, entries), lru_hit_ratio(keys, entries)))
        table.rows.append([name, f"{entries:,}", *(f"{ratio:.2%}" for ratio in ratios[-1])])
    table.rows.append(["mean", "", *(f"{statistics.mean(own):.2%}" for own in zip(*ratios))])
    return table
