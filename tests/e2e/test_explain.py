"""SW.EXPLAIN and the audit."""

import random
import threading

import pytest
import redis

from support.process import wait_until


def explain(node, key):
    fields = [item.decode() if isinstance(item, bytes) else item
              for item in node.client.execute_command("SW.EXPLAIN", key)]
    return dict(zip(fields[::2], fields[1::2]))


def test_explain_follows_a_key_through_the_tiers(sqlite, redis_server, start_node):
    sqlite.create_products()
    config = f"redis: {redis_server.url}\nredis_timeout: 10s\n" + sqlite.config()
    first, second = start_node(config), start_node(config)
    assert explain(first, "product:1") == {
        "cache": "product", "memory": "nothing", "filter": "none", "fetch": "none",
        "invalidated_by": "nothing lately", "redis": "nothing", "redis_leased": 0,
    }
    assert first.metric("queries", origin="db") == 0

    size = len(first.client.get("product:1"))
    here, there = explain(first, "product:1"), explain(second, "product:1")
    assert (here["memory"], here["memory_bytes"]) == ("value", size)
    assert 0 < here["memory_ttl_ms"] <= 600000 - here["memory_age_ms"]
    assert (there["memory"], there["redis"], there["redis_bytes"]) == ("nothing", "value", size)

    first.client.delete("product:1")
    assert explain(first, "product:1")["invalidated_by"] == "DEL on this node"
    wait_until(lambda: "another node" in explain(second, "product:1")["invalidated_by"])

    first.client.get("product:2")
    second.client.execute_command("SW.CLEAR", "product")
    cleared = explain(second, "product:2")
    assert cleared["invalidated_by"] == "SW.CLEAR on this node" and cleared["redis"] == "void"
    redis_server.kill()
    assert explain(first, "product:1")["redis"] == "unreachable"
    with pytest.raises(redis.ResponseError, match="^INVALIDKEY"):
        explain(first, "product:x")


def test_the_audit_finds_and_mends_a_row_changed_behind_its_back(sqlite, start_node):
    sqlite.create_products()
    node = start_node("audit: 100/s\n" + sqlite.config(double_delete="0s"))
    node.client.get("product:7")
    sqlite.execute("UPDATE product SET name = 'unheard' WHERE id = 7")
    wait_until(lambda: b"unheard" in node.client.get("product:7"))
    assert node.metric("audit_mismatches", cache="product") == 1
    assert explain(node, "product:7")["invalidated_by"] == "the audit"
    wait_until(lambda: "audit mismatch: cache product served product:7" in node.log)


@pytest.mark.concurrent
def test_the_audit_is_silent_under_heavy_correct_writes(postgres, redis_server, start_node):
    postgres.create_products(20)
    config = (f"audit: 500/s\nredis: {redis_server.url}\nredis_timeout: 10s\n"
              + postgres.config(double_delete="0s"))
    reader, writer = start_node(config), start_node(config)
    stop, rows = threading.Event(), random.Random(1)

    def write():
        while not stop.is_set():
            row = rows.randint(1, 20)
            postgres.execute(f"UPDATE product SET name = random() WHERE id = {row}")
            writer.client.delete(f"product:{row}")

    def has_audited_enough():
        for row in range(1, 21):
            reader.client.get(f"product:{row}")
        return reader.metric("audits", cache="product") > 500

    thread = threading.Thread(target=write)
    thread.start()
    try:
        wait_until(has_audited_enough, timeout=120)
    finally:
        stop.set()
        thread.join()
    assert reader.metric("audit_mismatches", cache="product") == 0
