"""`seawall plan --trace`, and through it the eviction policy against LRU."""

import gzip
import itertools
import json
import random
from collections import OrderedDict

import pytest
from support.node import seawall

ENTRIES = 500


def plan(keys, entries=ENTRIES):
    trace = "".join(f"{key}\n" for key in keys)
    done = seawall("plan", "--trace", "-", "--entries", entries, "--json", input=trace)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def lru_hit_ratio(keys):
    cache, hits = OrderedDict(), 0
    for key in keys:
        hits += cache.pop(key, 0)
        cache[key] = 1
        if len(cache) > ENTRIES:
            cache.popitem(last=False)
    return hits / len(keys)


def zipf(count):
    weights = list(itertools.accumulate((rank + 1) ** -0.9 for rank in range(20000)))
    return random.Random(1).choices(range(20000), cum_weights=weights, k=count)


def skewed():
    return zipf(60000)


def scans():
    return [f"scan{at}" if at % 3000 >= 2000 else key for at, key in enumerate(zipf(60000))]


def loop():
    return list(range(2 * ENTRIES)) * 60


def shifting():
    return [(at // 10000, key) for at, key in enumerate(zipf(60000))]


def twice_each():
    return [key for at in range(50000) for key in (at, at - ENTRIES // 8)]


def loop_after_twice_each():
    return twice_each() + [f"loop{key}" for key in loop() * 2]


@pytest.mark.parametrize(
    "workload, lead",
    [
        (skewed, 0.05),
        (scans, 0.04),
        (loop, 0.45),
        (shifting, 0.02),
        (twice_each, -0.01),
        (loop_after_twice_each, 0.2),
    ],
)
def test_the_policy_leads_lru_or_stays_within_a_point(workload, lead):
    keys = workload()
    assert plan(keys)["hit_ratio"] >= lru_hit_ratio(keys) + lead


@pytest.mark.parametrize("entries", [1, 2, 100, 5000])
def test_exactly_so_many_entries_fit(entries):
    assert plan(list(range(entries)) * 2, entries) == {
        "entries": entries,
        "requests": 2 * entries,
        "hits": entries,
        "hit_ratio": 0.5,
    }
    assert plan(list(range(entries + 1)) * 2, entries)["hits"] <= entries


def test_a_file_as_people_type_it_counts_like_a_clean_one(tmp_path):
    long_key = b"k" * 10000
    trace = tmp_path / "trace.txt"
    trace.write_bytes(b"\xef\xbb\xbfa\r\n\r\n  \n a \n" + long_key + b"\r\n" + long_key)
    done = seawall("plan", "--trace", trace, "--entries", 10)
    assert done.stdout == "entries: 10\nrequests: 4\nhits: 2\nhit_ratio: 0.5000\n"


@pytest.mark.parametrize(
    "content, cause",
    [(None, "No such file"), (b"\n\n", "no keys"), (gzip.compress(b"a\n", mtime=0), "compressed")],
    ids=["missing", "empty", "compressed"],
)
def test_a_bad_trace_is_named_with_its_cause(tmp_path, content, cause):
    trace = tmp_path / "trace.txt"
    if content:
        trace.write_bytes(content)
    done = seawall("plan", "--trace", trace, "--entries", 10)
    assert (done.returncode, done.stdout) == (1, "")
    assert str(trace) in done.stderr and cause in done.stderr


def test_a_folder_is_not_a_trace(tmp_path):
    done = seawall("plan", "--trace", tmp_path, "--entries", 10)
    assert done.returncode == 1 and "directory" in done.stderr


@pytest.mark.parametrize("entries", [[], ["--entries", "0"], ["--entries", "many"]])
def test_entries_must_be_a_positive_number(entries):
    done = seawall("plan", "--trace", "-", *entries, input="a\n")
    assert done.returncode == 2 and "--entries" in done.stderr
