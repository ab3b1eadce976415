"""SW.RELOAD and SIGHUP."""

import signal
import threading
from pathlib import Path

import pytest
import redis

from support.process import wait_until

PRODUCT = {"key": "product:{id}", "table": "product"}
NAME = {"key": "name:{id}", "table": "product", "value": "name"}


@pytest.fixture
def node(sqlite, start_node):
    sqlite.create_products(100)
    return start_node(sqlite.config())


def reload(node, config):
    node.write_config(config)
    return node.client.execute_command("SW.RELOAD")


def test_a_reload_adds_a_cache_and_keeps_connections_and_entries(node, sqlite):
    row, client_id = node.client.get("product:1"), node.client.client_id()
    assert reload(node, sqlite.config({"product": PRODUCT, "name": NAME}, connections=2))
    assert node.client.get("product:1") == row
    assert node.metric("loads", cache="product") == 1
    assert node.client.get("name:1") == b"product 1"
    assert node.client.client_id() == client_id


def test_many_reloads_at_once_share_one_thread(node, dial):
    def reloaders():
        names = Path(f"/proc/{node.child.pid}/task").glob("*/comm")
        return [name.read_text() for name in names].count("reload\n")

    wires = [dial(node) for _ in range(100)]
    node.freeze()
    for wire in wires:
        wire.send(b"SW.RELOAD\n")
    node.thaw()
    assert [wire.reply() for wire in wires] == ["OK"] * 100
    assert reloaders() == 1


def test_sighup_reshapes_a_cache(node, sqlite):
    node.client.get("product:1")
    node.write_config(sqlite.config({"product": {**PRODUCT, "columns": ["id"]}}))
    node.child.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in node.log)
    assert node.client.get("product:1") == b'{"id":1}'


@pytest.mark.parametrize("extra, cache, cause", [
    ("memroy: 1GB\n", NAME, "nearest is 'memory'"),
    ("memory: 1GB\n", NAME, "memory needs a restart"),
    ("", {"key": "name:{id}", "query": "SELECT {other}"}, "other"),
])
def test_a_bad_file_changes_nothing(node, sqlite, extra, cache, cause):
    with pytest.raises(redis.ResponseError, match=f"nothing was reloaded.*{cause}"):
        reload(node, extra + sqlite.config({"name": cache}))
    assert node.client.get("product:1") == b'{"id":1,"name":"product 1"}'
    with pytest.raises(redis.ResponseError, match="no cache"):
        node.client.get("name:1")


def test_a_cache_that_comes_back_has_missed_no_delete(sqlite, redis_server, start_node):
    sqlite.create_products()
    head = f"redis: {redis_server.url}\nredis_timeout: 10s\n"
    node = start_node(head + sqlite.config())
    node.client.get("product:1")
    reload(node, head + sqlite.config({"name": NAME}))
    sqlite.execute("UPDATE product SET name = 'new' WHERE id = 1")
    node.client.delete("product:1")
    reload(node, head + sqlite.config())
    assert b"new" in node.client.get("product:1")


def restart(node, config):
    node.stop()
    node.write_config(config)
    node.start()


@pytest.mark.parametrize("meanwhile", ["another cache", "no cache", "passthrough"])
def test_nor_has_one_that_restarts_bring_back(sqlite, redis_server, start_node, meanwhile):
    sqlite.create_products()
    head = f"redis: {redis_server.url}\nredis_timeout: 10s\n"
    both = head + sqlite.config({"product": PRODUCT, "name": NAME})
    node = start_node(both)
    node.client.mget("product:1", "name:2")
    restart(node, {"another cache": head + sqlite.config({"name": NAME}), "no cache": head,
                   "passthrough": "passthrough: ['product:*1']\n" + both}[meanwhile])
    sqlite.execute("UPDATE product SET name = 'new' WHERE id = 1")
    node.client.delete("product:1")
    restart(node, both)
    assert b"new" in node.client.get("product:1")
    if meanwhile == "another cache":
        assert node.client.get("name:2") and node.metric("loads", "name") == 0
    restart(node, both)
    assert node.client.get("product:1") and node.metric("loads", "product") == 0


def test_a_new_password_applies_to_new_connections(node, sqlite):
    reload(node, "password: fresh\n" + sqlite.config())
    assert node.client.ping()
    assert node.connect(password="fresh").ping()
    with pytest.raises(redis.AuthenticationError):
        node.connect().ping()


def test_renaming_a_cache_does_not_undo_its_clear(sqlite, start_node, redis_server):
    sqlite.create_products(1)
    head = f"redis: {redis_server.url}\n"
    node = start_node(head + sqlite.config({"before": NAME}, double_delete="0s"))
    assert node.client.get("name:1") == b"product 1"
    sqlite.execute("UPDATE product SET name = 'new'")
    node.client.execute_command("SW.CLEAR", "before")
    reload(node, head + sqlite.config({"after": NAME}, double_delete="0s"))
    assert node.client.get("name:1") == b"new"


@pytest.mark.concurrent
@pytest.mark.parametrize("in_fleet", [False, True])
def test_readers_get_whole_answers_through_reloads(sqlite, start_node, request, in_fleet):
    sqlite.create_products(100)
    head = f"redis: {request.getfixturevalue('redis_server').url}\n" if in_fleet else ""
    shapes = [{**PRODUCT, "filter": "trusted", "pin": ["product:1", "hot"]},
              {**PRODUCT, "value": "name"}]
    node = start_node(head + sqlite.config({"product": shapes[0]}))
    stop, wrong = threading.Event(), []

    def read():
        client = node.connect()
        try:
            while not stop.is_set():
                for n, value in enumerate(client.mget(f"product:{n}" for n in range(1, 400)), 1):
                    right = (b"product %d" % n, b'{"id":%d,"name":"product %d"}' % (n, n))
                    assert value in right if n <= 100 else value is None
                client.delete("product:1")
        except Exception as error:
            wrong.append(error)

    readers = [threading.Thread(target=read) for _ in range(3)]
    for reader in readers:
        reader.start()
    try:
        for turn in range(1, 41):
            assert reload(node, head + sqlite.config({"product": shapes[turn // 2 % 2]}))
            assert node.client.get("product:7").startswith(b"p" if turn // 2 % 2 else b"{")
    finally:
        stop.set()
        for reader in readers:
            reader.join()
    assert not wrong
