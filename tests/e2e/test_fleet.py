"""Many nodes on a healthy Redis behave as one cache."""

import json
import random

import pytest
import redis

from support.fleet import send, source_of
from support.process import wait_until

HELD = "SELECT name, barrier() AS held FROM product WHERE id = {id}"


def test_500_readers_on_three_nodes_cost_one_query(held_fleet, redis_server):
    nodes = held_fleet.start(redis_server.url, 3, query=HELD)
    before = held_fleet.database.queries()
    with held_fleet.database.barrier():
        replies = [send(nodes[n % 3], "GET", "product:1") for n in range(500)]
        held_fleet.await_metric("misses", 500)
        held_fleet.await_metric("lease_waits", 2)
    assert [reply() for reply in replies] == [b"product 1"] * 500
    assert held_fleet.database.queries() - before == 1


def test_another_node_loads_when_the_lease_holder_is_killed(held_fleet, redis_server):
    holder, waiter = held_fleet.start(redis_server.url, query=HELD)
    with held_fleet.database.barrier() as await_held:
        send(holder, "GET", "product:1")
        await_held()
        reply = send(waiter, "GET", "product:1")
        held_fleet.await_metric("lease_waits", 1)
        holder.kill()
    assert reply() == b"product 1"


def test_a_slow_holder_renews_its_lease(held_fleet, redis_server):
    holder, waiter = held_fleet.start(redis_server.url, query=HELD)
    with held_fleet.database.barrier() as await_held:
        replies = [send(holder, "GET", "product:1")]
        await_held()
        replies.append(send(waiter, "GET", "product:1"))
        first_end_ms = redis_server.client.time()[0] * 1000 + 1000 + 1000
        wait_until(lambda: redis_server.call("PEXPIRETIME", "sw:e:product:1") > first_end_ms)
    assert [reply() for reply in replies] == [b"product 1"] * 2
    assert held_fleet.metric("loads") == 1


def test_another_node_loads_when_the_holders_query_hangs(held_fleet, redis_server):
    holder, = held_fleet.start(redis_server.url, 1, query=HELD, timeout="1s")
    waiter, = held_fleet.start(redis_server.url, 1, query=HELD)
    with held_fleet.database.barrier() as await_held:
        failure = send(holder, "GET", "product:1")
        await_held()
        reply = send(waiter, "GET", "product:1")
        wait_until(lambda: waiter.metric("loads", "product"), "the waiter to take over")
        with pytest.raises(redis.ResponseError, match="UNAVAILABLE"):
            failure()
    assert reply() == b"product 1"


def test_a_delete_on_one_node_voids_a_slow_load_on_another(held_fleet, redis_server):
    loader, writer = held_fleet.start(redis_server.url, query=HELD)
    for attempt in range(20):
        loader.client.delete("product:1")
        with held_fleet.database.barrier() as await_held:
            reply = send(loader, "GET", "product:1")
            await_held()
            writer.client.delete(*held_fleet.update(f"name {attempt}", [1]))
        reply()
        assert writer.client.get("product:1") == loader.client.get("product:1")
        assert writer.client.get("product:1") == b"name %d" % attempt


def test_a_row_is_loaded_once_and_invalidated_everywhere(fleet, redis_server):
    first, second = fleet.start(redis_server.url)
    assert [source_of(node, "product:1") for node in (first, second, second)] == [
        "origin", "redis", "memory"
    ]
    fleet.warm()
    first.client.delete(*fleet.update("new", [1, 2]))
    fleet.assert_fresh()
    assert fleet.metric("loads") == len(fleet.ids) + 2


def test_absence_is_shared_until_the_insert_is_announced(fleet, redis_server):
    first, second = fleet.start(redis_server.url)
    assert first.client.get("product:999") is second.client.get("product:999") is None
    assert fleet.metric("loads") == 1
    fleet.database.insert("product", [(999, "")])
    first.client.delete("product:999")
    fleet.settle()
    assert second.client.get("product:999") == b""


def test_a_clear_reaches_every_node_and_spares_other_caches(fleet, redis_server):
    first, second = fleet.start(redis_server.url)
    fleet.warm()
    first.client.get("other:1")
    fleet.update("new")
    first.client.execute_command("SW.CLEAR", "product")
    fleet.assert_fresh()
    assert source_of(second, "other:1") == "redis"


def test_what_another_node_loads_inside_the_window_is_deleted_again(fleet, redis_server):
    first, second = fleet.start(redis_server.url, double_delete="500ms")
    first.client.delete("product:1")
    assert second.client.get("product:1") == b"product 1"
    fleet.update("committed late", [1])
    for node in (first, second):
        wait_until(lambda: node.client.get("product:1") == b"committed late")


def test_a_copy_from_redis_has_only_the_life_that_is_left(fleet, redis_server):
    first, second = fleet.start(redis_server.url, ttl="1m", jitter="0%")
    first.client.get("product:1")
    wait_until(lambda: redis_server.client.pttl("sw:e:product:1") < 59_800)
    assert source_of(second, "product:1") == "redis"
    assert second.client.pttl("product:1") < 59_800


def test_other_namespaces_and_other_shapes_of_row_are_not_served(fleet, redis_server):
    first, = fleet.start(redis_server.url, 1)
    staging, = fleet.start(redis_server.url, 1, top="namespace: staging")
    changed, = fleet.start(redis_server.url, 1, value="id")
    assert source_of(first, "product:1") == source_of(staging, "product:1") == "origin"
    assert changed.client.get("product:1") == b"1"


def flip(client, key, offset):
    client.setrange(key, offset, bytes([client.getrange(key, offset, offset)[0] ^ 1]))


DAMAGE = {
    "text": lambda client, key: client.set(key, "x" * 100),
    "empty": lambda client, key: client.set(key, ""),
    "hash": lambda client, key: client.pipeline().delete(key).hset(key, "a", "b").execute(),
    "later format": lambda client, key: client.setrange(key, 1, b"\x02"),
    "header": lambda client, key: flip(client, key, 37),
    "value": lambda client, key: flip(client, key, 76),
    "cut short": lambda client, key: client.set(key, client.get(key)[:62]),
}


def test_a_foreign_or_damaged_entry_is_a_miss_and_is_replaced(fleet, redis_server):
    first, second, third = fleet.start(redis_server.url, 3)
    for n, (name, damage) in enumerate(DAMAGE.items(), 1):
        first.client.get(f"product:{n}")
        damage(redis_server.client, f"sw:e:product:{n}")
        assert second.client.get(f"product:{n}") == b"product %d" % n, name
        assert source_of(third, f"product:{n}") == "redis", name
    assert fleet.metric("loads") == 2 * len(DAMAGE)


def product_json(size):
    words = "steel oak light table chair lamp wide matte finish with for and kitchen small".split()
    chance = random.Random(1)
    variants = []
    while len(text := json.dumps({"id": 1, "variants": variants})) < size:
        variants.append({
            "sku": f"{chance.getrandbits(48):012x}",
            "price": chance.randrange(100, 99999) / 100,
            "stock": chance.randrange(500),
            "description": " ".join(chance.choices(words, k=12)),
        })
    return text


def test_product_json_takes_under_half_the_memory_of_a_plain_set(fleet, redis_server):
    first, second = fleet.start(redis_server.url)
    text = product_json(7900)
    fleet.update(text, [1])
    assert first.client.get("product:1") == second.client.get("product:1") == text.encode()
    redis_server.client.set("plain", text)
    usage = redis_server.client.memory_usage
    assert usage("sw:e:product:1") < usage("plain") / 2


def test_the_log_is_trimmed_and_a_node_that_fell_behind_it_starts_afresh(fleet, redis_server):
    writer, sleeper = fleet.start(redis_server.url)
    fleet.warm()
    sleeper.freeze()
    for start in range(1000, 121_000, 5000):
        writer.client.delete(*fleet.keys(range(start, start + 5000)))
        if start == 11_000:  # past the read that the sleeper had outstanding
            writer.client.delete(*fleet.update("new"))
    assert 100_000 <= redis_server.client.xlen("sw:{log}:records") < 101_000
    sleeper.thaw()
    fleet.assert_fresh()
    assert sleeper.metric("log_gaps") > 0
