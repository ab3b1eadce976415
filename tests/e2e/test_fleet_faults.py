"""Redis hangs, dies, forgets and fills up: reads go on, and nothing stale is kept."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from support.fleet import frozen, source_of
from support.process import wait_until

LOG, STATE = "sw:{log}:records", "sw:{log}:state"
IMPATIENT = {"redis_timeout": "200ms"}


@pytest.mark.parametrize("fault", ["freeze", "kill"])
def test_no_read_fails_when_redis_stops_under_load(fleet, redis_server, fault):
    nodes = fleet.start(redis_server.url, **IMPATIENT, ttl="20ms")
    counts = [0] * 4

    def read(reader):
        client = nodes[reader % 2].connect()
        while counts[reader] < goal:
            n = counts[reader] % len(fleet.ids) + 1
            assert client.get(f"product:{n}") == b"product %d" % n
            counts[reader] += 1

    goal = 100_000
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read, reader) for reader in range(len(counts))]
        try:
            wait_until(lambda: min(counts) > 50)
            getattr(redis_server, fault)()
        finally:
            goal = max(counts) + 300
    for reader in readers:
        reader.result()


def test_a_redis_that_hangs_before_the_first_read_does_not_hold_it_up(fleet, redis_server):
    with frozen(redis_server):
        node = fleet.add(redis_server.url, **IMPATIENT)
        assert node.client.get("product:1") == b"product 1"
    fleet.settle()
    node.client.get("product:2")
    assert redis_server.client.exists("sw:e:product:2")


def test_an_open_breaker_sends_nothing_and_its_deletes_are_delivered_later(
    fleet, redis_server, start_proxy
):
    proxy = start_proxy(redis_server.port)
    cut_off, = fleet.start(f"redis://127.0.0.1:{proxy.port}", 1, **IMPATIENT)
    fleet.start(redis_server.url, 1)
    fleet.warm()
    proxy.freeze()
    wait_until(lambda: "no answer within" in cut_off.log, "the breaker to open")
    assert cut_off.client.delete(*fleet.update("new")) == len(fleet.ids)
    assert cut_off.metric("undelivered_invalidations") == len(fleet.ids)
    assert set(cut_off.client.mget(fleet.keys())) == {b"new"}
    proxy.cut()
    proxy.thaw()
    fleet.assert_fresh()
    assert "is back" in cut_off.log


def test_deletes_made_while_redis_was_frozen_outlive_their_node(fleet, redis_server):
    writer, _ = fleet.start(redis_server.url, **IMPATIENT)
    fleet.warm()
    with frozen(redis_server):
        wait_until(lambda: "no answer within" in writer.log, "the breaker to open")
        writer.client.delete(*fleet.update("new"))
        writer.kill()
    writer.start()
    fleet.assert_fresh()
    assert writer.metric("doubts") == 1


def test_a_node_whose_connections_were_cut_hears_what_it_missed(fleet, redis_server, start_proxy):
    proxy = start_proxy(redis_server.port)
    writer, = fleet.start(redis_server.url, 1)
    cut_off, = fleet.start(f"redis://127.0.0.1:{proxy.port}", 1)
    fleet.warm()
    proxy.refuse()
    writer.client.delete(*fleet.update("new", [1]))
    proxy.accept()
    fleet.settle()
    assert source_of(cut_off, "product:2") == "memory"
    fleet.assert_fresh()


def test_a_node_that_cannot_confirm_reloads(fleet, redis_server, start_proxy):
    proxy = start_proxy(redis_server.port)
    node, = fleet.start(f"redis://127.0.0.1:{proxy.port}", 1, max_unconfirmed="200ms")
    fleet.warm()
    proxy.refuse()
    fleet.update("new", [1])
    wait_until(lambda: node.client.get("product:1") == b"new")


def test_a_pause_of_the_node_is_not_blamed_on_redis(fleet, redis_server):
    node, = fleet.start(redis_server.url, 1, redis_timeout="1s")
    redis_server.call("CLIENT", "PAUSE", 10_000, "WRITE")
    wait_until(lambda: redis_server.client.info("clients")["blocked_clients"] == 2)
    with frozen(node):
        redis_server.call("CLIENT", "UNPAUSE")
        wait_until(lambda: all(
            int(client["idle"]) >= 2
            for client in redis_server.client.client_list() if client["name"] == "seawall"
        ))
    fleet.settle()
    assert "unavailable" not in node.log


LOSSES = {
    "flush": lambda client: client.flushall(),
    "log evicted": lambda client: client.delete(LOG),
    "state evicted": lambda client: client.delete(STATE),
    "log emptied": lambda client: client.xtrim(LOG, 0, approximate=False),
    "log of another type": lambda client: client.set(LOG, "x"),
    "state of another type": lambda client: client.set(STATE, "x"),
    "foreign record": lambda client: client.xadd(LOG, {"a": "b"}),
    "foreign last id": lambda client: client.execute_command("XSETID", LOG, f"{2 ** 62}-0"),
}


def test_nothing_is_stale_after_the_log_is_lost(fleet, redis_server, start_proxy):
    proxy = start_proxy(redis_server.port)
    writer, = fleet.start(redis_server.url, 1)
    fleet.start(f"redis://127.0.0.1:{proxy.port}", 1)
    for name, lose in LOSSES.items():
        fleet.warm()
        proxy.refuse()
        writer.client.delete(*fleet.update(f"before {name}", [1]))
        lose(redis_server.client)
        writer.client.delete(*fleet.update(f"after {name}", [2]))
        proxy.accept()
        fleet.assert_fresh()


def test_nothing_is_stale_after_a_restart_from_an_old_dump(fleet, redis_server):
    writer, _ = fleet.start(redis_server.url)
    fleet.warm()
    redis_server.client.save()
    dump = shutil.copy(redis_server.folder / "dump.rdb", redis_server.folder / "old.rdb")
    writer.client.delete(*fleet.update("new"))
    for node in fleet.nodes:
        node.stop()  # so that none is left to remember the deletes
    redis_server.kill()
    shutil.copy(dump, redis_server.folder / "dump.rdb")
    redis_server.start()
    fleet.start(redis_server.url)
    assert redis_server.client.exists("sw:e:product:1")
    fleet.assert_fresh()


def test_scripts_that_vanish_are_sent_again(fleet, redis_server):
    writer, reader = fleet.start(redis_server.url, consistency="strict")
    fleet.warm()
    redis_server.client.script_flush()
    writer.client.delete(*fleet.update("new", [1]))
    assert source_of(reader, "product:1") == "origin"
    assert source_of(writer, "product:1") == "redis"


def test_a_full_redis_still_takes_invalidations(fleet, redis_server):
    writer, _ = fleet.start(redis_server.url, double_delete="1s")
    fleet.warm()
    redis_server.client.config_set("maxmemory", 1)
    redis_server.client.script_flush()
    writer.client.delete(*fleet.update("new"))
    assert writer.metric("undelivered_invalidations") == 0
    fleet.assert_fresh()
    assert "OOM" in writer.log


def test_a_primary_made_a_replica_is_left_until_it_is_a_primary_again(fleet, redis_servers):
    server, other = redis_servers.standalone(), redis_servers.standalone()
    writer, _ = fleet.start(server.url)
    fleet.warm()
    server.call("REPLICAOF", "127.0.0.1", other.port)
    writer.client.delete(*fleet.update("new"))
    wait_until(lambda: "it is a replica" in writer.log)
    assert writer.client.get("product:1") == b"new"
    server.call("REPLICAOF", "NO", "ONE")
    fleet.assert_fresh()


def test_a_redis_busy_with_a_script_is_left_until_it_is_free(fleet, redis_servers):
    server = redis_servers.standalone(busy_reply_threshold=10)
    node, = fleet.start(server.url, 1)
    with ThreadPoolExecutor() as pool:
        pool.submit(server.call, "EVAL", "for i = 1, 1e10 do end", 0)
        try:
            wait_until(lambda: "BUSY" in node.log)
            assert node.client.get("product:1") == b"product 1"
        finally:
            server.call("SCRIPT", "KILL")
    fleet.settle()


def test_a_redis_that_is_loading_is_left_until_it_has_loaded(fleet, redis_servers):
    server = redis_servers.standalone(
        key_load_delay=5000, loading_process_events_interval_bytes=1024, rdbcompression="no"
    )
    node, = fleet.start(server.url, 1)
    server.call("DEBUG", "POPULATE", 5000, "filler", 1024)
    server.client.save()
    server.kill()
    server.start()
    wait_until(lambda: "LOADING" in node.log)
    assert node.client.get("product:1") == b"product 1"
    server.call("CONFIG", "SET", "key-load-delay", 0)
    fleet.settle()


def test_a_strict_cache_reads_the_origin_and_refuses_deletes_without_redis(fleet, redis_server):
    node, = fleet.start(redis_server.url, 1, consistency="strict")
    fleet.warm()
    redis_server.kill()
    with pytest.raises(redis.ResponseError, match="UNAVAILABLE"):
        node.client.delete(*fleet.update("new", [1]))
    assert node.client.get("product:1") == b"new"
    assert source_of(node, "product:2") == "origin"
