"""The hottest and most missed keys, from the workers' samples."""

import json
from collections import Counter
from urllib.request import urlopen

import pytest
from support.keys import keys, read_all, zipf
from support.wire import SHOP, encode


def report(node, name, *arguments):
    return json.loads(node.client.execute_command("SW.REPORT", name, *arguments))["keys"]


def counts(node, name):
    return {item["key"]: item["count"] for item in report(node, name)}


def test_a_few_reads_are_counted_exactly(shop, dial):
    dial(shop).pipeline(*["GET product:1"] * 200, *["MGET product:2 name:3 product:2"] * 30)
    assert report(shop, "hot") == [
        {"key": "product:1", "cache": "product", "count": 200},
        {"key": "product:2", "cache": "product", "count": 60},
        {"key": "name:3", "cache": "name", "count": 30},
    ]


def test_a_miss_is_a_load_or_an_absence(shop):
    for _ in range(5):
        shop.client.delete("product:1")
        shop.client.mget("product:1", "product:2")
    for _ in range(9):
        shop.client.get("product:5000")
    assert counts(shop, "missed") == {"product:5000": 9, "product:1": 5, "product:2": 1}


def test_keys_that_pass_through_are_counted(redis_server, start_node, dial):
    node = start_node(f"redis: {redis_server.url}\n")
    node.client.mset({"a:1": "x", "a:big": "x" * 300_000})
    lines = ["GET a:1", "GET a:2", "MGET a:3 a:1 a:3", "HGETALL a:4", "SET a:5 x"]
    dial(node).pipeline(*lines * 10, "GET a:big")
    assert counts(node, "hot") == {"a:1": 20, "a:2": 10, "a:3": 20, "a:4": 10, "a:big": 1}
    assert counts(node, "missed") == {"a:2": 10, "a:3": 20, "a:4": 10}
    assert [(item["key"], item["bytes"]) for item in report(node, "big")] == [("a:big", 300_000)]


def test_a_key_of_any_bytes_is_shown_as_printable_text(shop, dial):
    dial(shop).send(encode("GET", "name:é".encode() + b"\xff\0\x1b[2J\xc2\x9b")).reply()
    assert counts(shop, "hot") == {"name:é\\xff\\x00\\x1b[2J\\xc2\\x9b": 1}


def test_aside_keys_are_counted_under_their_cache(redis_server, start_node):
    caches = "caches:\n  user: {key: 'user:{id}', mode: aside}\n"
    node = start_node(f"redis: {redis_server.url}\n{caches}")
    node.client.set("user:1", "x")
    for _ in range(30):
        node.client.get("user:1")
        node.client.get("user:2")
    assert {(item["cache"], item["count"]) for item in report(node, "hot")} == {("user", 30)}
    assert counts(node, "missed") == {"user:2": 30}


def test_the_top_20_of_a_skewed_million_keys_are_found(redis_server, start_node, dial):
    node = start_node(f"redis: {redis_server.url}\n")
    ranks = zipf(1_000_000, 0.99, 500_000)
    read_all(dial(node), [f"item:{rank}" for rank in ranks])
    listed = {item["key"] for item in keys(node, "--hot")["keys"]}
    truth = {f"item:{rank}" for rank, _ in Counter(ranks).most_common(20)}
    assert len(listed) == 20 and len(listed & truth) >= 19


def test_a_sampled_flood_is_scaled_to_its_true_count(shop, dial):
    read_all(dial(shop), ["name:1", "name:1", "name:1", "name:2"] * 150_000)
    assert counts(shop, "hot") == pytest.approx({"name:1": 450_000, "name:2": 150_000}, rel=0.05)


def test_reads_over_http_are_counted(shop):
    for _ in range(3):
        urlopen(f"http://127.0.0.1:{shop.http_port}/v1/keys/name:7").close()
    assert counts(shop, "hot") == {"name:7": 3}


@pytest.mark.concurrent
def test_keys_leave_the_lists_when_a_reload_makes_them_sensitive(shop, sqlite):
    shop.client.mget("name:1", "product:1")
    assert len(report(shop, "hot")) == 2
    caches = {**SHOP, "name": {**SHOP["name"], "sensitive": True}}
    shop.write_config("threads: 2\n" + sqlite.config(caches, double_delete="0s"))
    shop.client.execute_command("SW.RELOAD")
    assert counts(shop, "hot") == counts(shop, "missed") == {"product:1": 1}
