"""`seawall doctor` on incidents that each test stages itself, and on healthy traffic."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.fleet import frozen
from support.node import seawall
from support.process import wait_until
from support.wire import encode

ROWS = 20000


@pytest.fixture
def start(sqlite, start_node):
    sqlite.create_products(ROWS)

    def start_shop(top="", **cache):
        caches = {"product": {"key": "product:{id}", "table": "product", **cache}}
        return start_node(top + "\n" + sqlite.config(caches, double_delete="0s"))

    return start_shop


def read(node, ids, step=500):
    keys = [f"product:{n}" for n in ids]
    for at in range(0, len(keys), step):
        node.client.mget(keys[at:at + step])


def report(node):
    result = seawall("doctor", "--json", "-c", node.config_path)
    found = json.loads(result.stdout)
    assert result.returncode == (1 if found["incidents"] else 0)
    for finding in found["incidents"] + found["advice"]:
        assert finding["evidence"] and finding["remedy"]
    return found


def kinds(node, among="incidents"):
    return {finding["kind"] for finding in report(node)[among]}


def skewed(seed, count):
    ids = range(1, ROWS + 1)
    return random.Random(seed).choices(ids, [1 / n for n in ids], k=count)


@pytest.mark.parametrize("clients, step", [(1, 1000), (24, 1), (8, 32)])
def test_a_node_that_fills_its_cache_under_ordinary_traffic_is_healthy(
        start, redis_server, clients, step):
    node = start(f"redis: {redis_server.url}\nredis_timeout: 10s")
    assert kinds(node) == set()

    def shop(seed):
        ids = skewed(seed, min(400 * step, 24000) // (clients if step > 1 else 2))
        read(node, [-n if at % 50 == 0 else n for at, n in enumerate(ids)], step)
        node.client.delete(*(f"product:{n}" for n in ids[:10]))
        read(node, ids[:200], step)

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(shop, range(clients)))
    assert kinds(node) == set()


def test_a_first_pass_over_every_row_is_no_avalanche(start):
    node = start()
    read(node, range(1, ROWS + 1))
    assert kinds(node) == set()
    assert "No incident" in seawall("doctor", "-c", node.config_path).stdout


@pytest.mark.parametrize("cache", [{}, {"absent_ttl": "0s", "filter": "trusted"}])
def test_a_few_absent_keys_read_often_are_no_penetration(start, cache):
    node = start(**cache)
    for _ in range(100):
        read(node, range(-20, 0))
    assert "penetration" not in kinds(node)


@pytest.mark.parametrize("count, mode", [(150, "auto"), (3000, "off"), (30000, "trusted")])
def test_many_absent_keys_are_penetration(start, count, mode):
    node = start(filter=mode)
    read(node, list(range(1, 201)) * 2)
    read(node, range(-count, 0))
    assert kinds(node) == {"penetration"}


def test_many_invalid_keys_are_penetration(start, dial):
    node = start(params={"id": "int"})
    dial(node).pipeline(*(f"GET product:{n}x" for n in range(500)))
    [incident] = report(node)["incidents"]
    assert (incident["kind"], incident["cache"]) == ("penetration", "product")
    assert "client_rate" in incident["remedy"]


@pytest.mark.parametrize("readers, keys", [(20, 1), (300, 1), (200, 5)])
def test_readers_piling_onto_few_keys_are_breakdown(start, dial, hold_loads, readers, keys):
    node = start()
    read(node, range(1, 1001))
    node.client.delete(*(f"product:{n + 1}" for n in range(keys)))
    with hold_loads():
        wires = [dial(node).send(encode("GET", f"product:{n % keys + 1}")) for n in range(readers)]
        wait_until(lambda: node.metric("piled_reads", "product") == readers - keys, "the pile")
        assert kinds(node) == {"breakdown"}
    assert all(wire.reply() for wire in wires)
    [incident] = report(node)["incidents"]
    assert incident["kind"] == "breakdown"
    assert sorted(incident["keys"]) == [f"product:{n + 1}" for n in range(keys)]


@pytest.mark.parametrize("sensitive", [False, True])
def test_the_keys_behind_an_incident_are_named_unless_they_are_sensitive(start, dial, sensitive):
    node = start(sensitive=sensitive, params={"id": "int"})
    keys = [b"product:\x1b[2J\xff\0secret%d" % n for n in range(200)]
    dial(node).send(b"".join(encode("GET", key) for key in keys)).replies(len(keys))
    assert len(report(node)["incidents"][0].get("keys", [])) == (0 if sensitive else 5)
    text = seawall("doctor", "-c", node.config_path).stdout
    assert "penetration (cache product)" in text and "\x1b" not in text
    assert ("secret199" in text) != sensitive


def keys_of(findings, kind):
    return [key for finding in findings if finding["kind"] == kind for key in finding["keys"]]


def test_a_hot_key_is_an_incident_only_if_memory_does_not_answer_it(start, redis_server):
    node = start(f"redis: {redis_server.url}\nredis_timeout: 10s")
    read(node, [7])
    for _ in range(30):
        node.client.mget(["plain"] * 1000)
        read(node, [7] * 1000)
    found = report(node)
    assert keys_of(found["incidents"], "hot_key") == ["plain"]
    assert keys_of(found["advice"], "hot_key") == ["product:7"]


def test_a_big_key_is_an_incident_only_if_it_is_very_big(start, sqlite):
    for row, size in [(1, 20000), (2, 500000)]:
        sqlite.execute(f"UPDATE product SET name = '{'x' * size}' WHERE id = {row}")
    node = start()
    read(node, [1, 2])
    found = report(node)
    assert keys_of(found["incidents"], "big_key") == ["product:2"]
    assert keys_of(found["advice"], "big_key") == ["product:1"]


def lose_by_expiry(node, ids):
    def is_gone():
        fields = node.client.execute_command("SW.EXPLAIN", f"product:{ids[-1]}")
        return fields[fields.index(b"memory") + 1] != b"value"
    wait_until(is_gone, "the expiry")


def lose_by_clear(node, ids):
    node.client.execute_command("SW.CLEAR", "product")


def lose_by_delete(node, ids):
    node.client.delete(*(f"product:{n}" for n in ids))


@pytest.mark.parametrize("lose, count, cause", [
    (lose_by_expiry, 100, "expired"), (lose_by_expiry, 3000, "expired"),
    (lose_by_clear, 300, "cleared"), (lose_by_clear, ROWS, "cleared"),
    (lose_by_delete, 2000, "invalidated"),
])
def test_mass_misses_of_existing_keys_are_an_avalanche(start, lose, count, cause):
    node = start(ttl="1s" if lose is lose_by_expiry else "1h", jitter="0%", refresh="off")
    ids = range(1, count + 1)
    read(node, ids)
    lose(node, ids)
    read(node, ids)
    [incident] = report(node)["incidents"]
    assert incident["kind"] == "avalanche" and cause in incident["evidence"]


def test_many_clients_on_a_slow_origin_are_healthy_until_the_cache_is_cleared(service, start_node):
    service.answer = lambda request: service.ended.wait(0.06) or request.reply(200, b"row")
    node = start_node(service.config(connections=5))

    def browse(seed):
        for n in skewed(seed, 5):
            node.client.get(f"item:{n}")

    for expected in [set(), {"avalanche"}]:
        with ThreadPoolExecutor(40) as pool:
            list(pool.map(browse, range(40)))
        assert kinds(node) == expected
        node.client.execute_command("SW.CLEAR", "item")


def test_a_flushed_redis_is_an_avalanche(start, redis_server):
    node = start(f"redis: {redis_server.url}\nredis_timeout: 10s")
    read(node, range(1, 501))
    redis_server.client.flushall()
    wait_until(lambda: node.metric("log_gaps"), "the node to notice")
    assert kinds(node) == {"avalanche"}


def test_a_lost_redis_is_an_avalanche_whether_frozen_or_dead(start, redis_server):
    node = start(f"redis: {redis_server.url}")
    assert kinds(node) == set()
    with frozen(redis_server):
        assert kinds(node) == {"avalanche"}
    redis_server.kill()
    [incident] = report(node)["incidents"]
    assert incident["shard"] == redis_server.address
    assert kinds(start(f"redis: {redis_server.url}")) == {"avalanche"}


def test_advice_on_redis_is_no_incident_and_its_evictions_are(start, redis_server):
    node = start(f"redis: {redis_server.url}\nredis_timeout: 10s")
    wait_until(lambda: kinds(node, "advice") == {"eviction_policy", "persistence", "replicas"})
    assert kinds(node) == set()
    redis_server.client.config_set("maxmemory-policy", "volatile-lru")
    redis_server.client.config_set("maxmemory", "3mb")
    assert "eviction_policy" not in kinds(node, "advice")
    pipeline = redis_server.client.pipeline(transaction=False)
    for n in range(1000):
        pipeline.set(f"filler:{n}", "x" * 8000, ex=600)
    pipeline.execute(raise_on_error=False)
    assert kinds(node) == {"eviction"}


def test_too_little_memory_is_eviction_and_no_avalanche(start):
    node = start("memory: 1MB")
    read(node, list(range(1, ROWS + 1)) * 3)
    assert kinds(node) == {"eviction", "low_hit_ratio"}


def test_a_failing_origin_is_named(service, start_node, dial):
    node = start_node(service.config())
    service.always(503)
    dial(node).pipeline(*(f"GET item:{n}" for n in range(30)))
    [incident] = report(node)["incidents"]
    assert (incident["kind"], incident["origin"]) == ("origin_failing", "api")


def test_an_audit_mismatch_is_named(start, sqlite):
    node = start("audit: 1000/s")
    read(node, [1])
    sqlite.execute("UPDATE product SET name = 'changed' WHERE id = 1")
    wait_until(lambda: read(node, [1]) or node.metric("audit_mismatches", "product"), "the audit")
    assert kinds(node) == {"audit_mismatch"}


def test_without_a_node_it_fails_and_prints_no_report(start):
    node = start()
    node.stop()
    result = seawall("doctor", "--json", "-c", node.config_path)
    assert (result.returncode, result.stdout) == (1, "") and "no node answers" in result.stderr
