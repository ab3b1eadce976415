"""The filter, limits, the breaker and degrading, on real servers."""

import time

import pytest
import redis

from support.process import wait_until

PRODUCT = {"key": "product:{id}", "table": "product"}
ABSENT = 10**6


def flood(node, count, first=ABSENT):
    """Reads absent keys. An error, or a value, fails the test."""
    for start in range(first, first + count, 500):
        assert node.client.mget(f"product:{n}" for n in range(start, start + 500)) == [None] * 500


def details(node, key):
    fields = node.client.execute_command("SW.GET", key)
    return {name.decode(): value for name, value in zip(fields[::2], fields[1::2])}


def fleet_config(redis_server, database, cache, **origin):
    return (f"redis: {redis_server.url}\nredis_timeout: 10s\n"
            + database.config({"product": {**PRODUCT, **cache}}, **origin))


def await_complete(node):
    wait_until(lambda: node.metric("filter_complete", cache="product"), "a complete filter")


@pytest.mark.concurrent
def test_a_trusted_filter_answers_a_flood(database, redis_server, start_node):
    database.create_products(20000)
    node = start_node(fleet_config(redis_server, database, {"filter": "trusted"}))
    await_complete(node)
    flood(node, 200000)
    assert node.metric("queries", origin="db") <= 1000
    assert redis_server.call("DBSIZE") <= 2000
    assert node.metric("filter_answers", cache="product") > 190000
    assert None not in node.client.mget(f"product:{n}" for n in range(1, 20001))


def test_one_node_scans_and_later_ones_take_its_filter_with_the_inserts_since(
    sqlite, redis_server, start_node
):
    sqlite.create_products(200000)
    config = fleet_config(redis_server, sqlite, {"filter": "trusted"})
    first = start_node(config)
    await_complete(first)
    sqlite.insert("product", [(500000, "before")])
    first.client.delete("product:500000")
    second = start_node(config)
    await_complete(second)
    assert second.metric("filter_queries", cache="product") == 0

    sqlite.insert("product", [(500001, "after")])
    heard = second.metric("log_records")
    first.client.delete("product:500001")
    wait_until(lambda: second.metric("log_records") > heard)
    keys = [f"product:{n}" for n in [*range(ABSENT, ABSENT + 500), 500000, 500001, 200000]]
    assert None not in second.client.mget(keys)[-3:]
    assert second.metric("filter_answers", cache="product") > 0


def test_a_filter_that_has_vanished_is_built_again_and_denies_no_row(
    sqlite, redis_server, start_node
):
    sqlite.create_products(1000)
    node = start_node(fleet_config(redis_server, sqlite, {"filter": "trusted"}))
    await_complete(node)
    sqlite.insert("product", [(5000, "its DEL was flushed")])
    redis_server.call("FLUSHALL")
    wait_until(lambda: node.metric("filter_builds", cache="product") == 2)
    flood(node, 500)
    assert node.client.get("product:5000")


@pytest.mark.concurrent
def test_by_default_a_flood_never_hides_a_row_and_leaves_little_in_redis(
    sqlite, redis_server, start_node
):
    sqlite.create_products(1000)
    node = start_node(fleet_config(redis_server, sqlite, {}))
    for n in range(20):
        flood(node, 2000, ABSENT + 2000 * n)
        sqlite.insert("product", [(5000 + n, "no DEL")])
        assert node.client.get(f"product:{5000 + n}")
    assert node.metric("filter_builds", cache="product") == 1
    assert node.metric("filter_answers", cache="product") == 0
    assert redis_server.call("DBSIZE") <= 2000


def test_a_query_cache_builds_its_filter_from_a_listing(database, start_node):
    database.create_products(1000)
    cache = {"key": "product:{id}", "query": "SELECT name FROM product WHERE id = {id}",
             "filter": {"mode": "trusted", "keys": "SELECT id FROM product"}}
    node = start_node(database.config({"product": cache}))
    await_complete(node)
    flood(node, 5000)
    assert node.metric("filter_answers", cache="product") > 4000
    assert node.client.get("product:1000") == b'{"name":"product 1000"}'


def test_a_dead_origin_gets_few_queries_and_expired_rows_are_served(
    server_database, start_proxy, start_node
):
    database = server_database
    database.create_products(200)
    proxy = start_proxy(database.port)
    cache = {**PRODUCT, "ttl": "100ms", "stale_if_error": "1h"}
    node = start_node(database.config({"product": cache}, url=database.url_with(port=proxy.port)))
    rows = node.client.mget(f"product:{n}" for n in range(1, 201))
    node.client.delete("product:200")
    proxy.refuse()
    wait_until(lambda: details(node, "product:199")["stale"])

    before = node.metric("queries", origin="db")
    for n in range(2000):
        assert node.client.get(f"product:{n % 199 + 1}") == rows[n % 199]
    assert node.metric("queries", origin="db") - before < 100
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE"):
        node.client.get("product:200")

    proxy.accept()
    wait_until(lambda: not details(node, "product:1")["stale"], "service to return")
    assert node.client.get("product:200") == rows[199]


def test_a_fallback_is_shown_as_one_and_never_kept(sqlite, start_node):
    node = start_node(sqlite.config({"product": {**PRODUCT, "fallback": "{}"}}))
    assert details(node, "product:1")["source"] == b"fallback"
    assert node.client.get("product:1") == b"{}"
    sqlite.create_products()
    assert b"product 1" in node.client.get("product:1")


def test_one_row_that_always_fails_does_not_open_the_breaker(postgres, start_node):
    postgres.create_products()
    cache = {"key": "product:{id}", "query": "SELECT 6 / (id - 1) n FROM product WHERE id = {id}"}
    node = start_node(postgres.config({"product": cache}))
    for _ in range(200):
        with pytest.raises(redis.ResponseError, match="^UNAVAILABLE"):
            node.client.get("product:1")
    assert node.client.get("product:2") == b'{"n":6}'


def test_a_cache_rate_refuses_what_cannot_be_served_in_time(sqlite, start_node):
    sqlite.create_products()
    node = start_node(sqlite.config({"product": {**PRODUCT, "rate": "1/m", "deadline": "10s"}}))
    assert node.client.get("product:1")
    with pytest.raises(redis.ResponseError, match="^OVERLOADED"):
        node.client.get("product:2")
    assert node.client.get("product:1")


def test_a_fleet_keeps_to_its_rate_after_a_cold_restart_without_redis(
    postgres, redis_server, start_node
):
    postgres.create_products(1000)
    nodes = [start_node(fleet_config(redis_server, postgres, {}, fleet_rate="30/s"))
             for _ in range(3)]
    wait_until(lambda: all(node.metric("fleet_nodes") == 3 for node in nodes))
    redis_server.kill()
    for node in nodes:
        node.kill()
        assert node.start().metric("fleet_nodes") == 3

    before, began = postgres.queries(), time.monotonic()
    for n in range(1, 46):
        assert nodes[n % 3].client.get(f"product:{n}")
    assert postgres.queries() - before <= 30 * (time.monotonic() - began) + 3


def test_client_rate_goes_by_name_and_spares_invalidations(sqlite, start_node):
    sqlite.create_products()
    node = start_node("client_rate: 1/h\n" + sqlite.config())
    for name in ("shop", "batch", None):
        assert node.connect(client_name=name).get("product:1")
        again = node.connect(client_name=name)
        with pytest.raises(redis.ResponseError, match="^OVERLOADED.*client_rate"):
            again.get("product:1")
        assert again.delete("product:1") == 1
