"""Where pass-through meets the caches."""

import subprocess
from pathlib import Path

import pytest

from support.process import wait_until
from support.wire import encode, is_error

LENIENT = {"lenient": {"key": "lenient:{id}", "table": "product", "value": "name",
                       "on_write": "invalidate"}}


@pytest.fixture
def start(start_shop):
    return lambda behind: start_shop(
        LENIENT, top=f"redis: {behind.url}\nredis_timeout: 5s\npassthrough: ['name:*:lock']\n")


@pytest.fixture
def wire(start, redis_server, dial):
    return dial(start(redis_server))


def rename(sqlite, name):
    sqlite.execute(f"UPDATE product SET name = '{name}' WHERE id = 1")


def test_mixed_keys_are_answered_from_both_sides(start, any_redis, sqlite, dial):
    wire = dial(start(any_redis))
    assert wire.pipeline("MSET a 1 b 2", "GET name:1") == ["OK", "product 1"]
    assert wire.pipeline("MGET name:1 a name:2 c name:9999 b", "EXISTS a name:1 c name:9999 b") == [
        ["product 1", "1", "product 2", None, None, "2"], 3]
    assert is_error(wire.call("MGET", "a", "name:x"), "INVALIDKEY")
    rename(sqlite, "new")
    assert wire.pipeline("DEL a name:1 c b", "MGET a b name:1") == [3, [None, None, "new"]]

    rename(sqlite, "newer")
    assert wire.pipeline("MULTI", "SET {t}a 1", "DEL name:1 {t}b", "INCR {t}a", "PING",
                         "MGET name:1 {t}a", "GET name:2", "EXEC")[-1] == [
        "OK", 1, 2, "PONG", ["newer", "2"], "product 2"]

    rename(sqlite, "newest")
    assert wire.pipeline("FLUSHDB", "GET {t}a", "GET name:1") == ["OK", None, "newest"]
    assert wire.pipeline("SET a 1", "KEYS *", "RANDOMKEY")[1:] == [["a"], "a"]


def test_replies_keep_their_order_behind_a_slow_load(wire, hold_loads, redis_server):
    with hold_loads():
        wire.send(encode("INCR", "n") + encode("GET", "name:1") + encode("INCR", "n"))
        assert wire.reply() == 1
    assert wire.replies(2) == ["product 1", 2]


def test_del_also_unlinks_the_plain_key(wire, redis_server):
    redis_server.client.mset({"name:1": "old", "name:2": "old"})
    assert wire.call("GET", "name:1") == "product 1"
    assert wire.pipeline("DEL name:1", "MULTI", "UNLINK name:2", "EXEC") == [1, "OK", "QUEUED", [1]]
    assert redis_server.client.exists("name:1", "name:2") == 0


@pytest.mark.parametrize("fault", ["refuse", "freeze"])
def test_plain_keys_are_unlinked_when_redis_is_back(start_shop, redis_server, start_proxy, dial,
                                                    fault):
    network, direct = start_proxy(redis_server.port), dial(redis_server)
    wire = dial(start_shop(top=f"redis: redis://127.0.0.1:{network.port}\nthreads: 1\n"))
    direct.pipeline("SET name:2 kept", "SELECT 3", "MSET name:1 old name:2 old name:3 old")
    assert wire.pipeline("SELECT 3", "GET a") == ["OK", None]
    getattr(network, fault)()
    assert [wire.call("DEL", "name:1", "name:2"), wire.call("DEL", "name:3")] == [2, 1]
    network.cut()
    network.thaw()
    network.accept()
    wait_until(lambda: direct.call("DBSIZE") == 0, "the plain keys to go")
    assert redis_server.client.get("name:2") == b"kept"


def test_plain_keys_are_unlinked_when_redis_takes_writes_again(wire, redis_server):
    direct = redis_server.client

    def refusals():
        return direct.info("commandstats").get("cmdstat_unlink", {}).get("rejected_calls", 0)

    direct.set("name:1", "old")
    direct.config_set("min-replicas-to-write", 1)
    assert wire.call("DEL", "name:1") == 1
    wait_until(lambda: refusals() >= 3, "the unlink to be tried again")
    direct.config_set("min-replicas-to-write", 0)
    wait_until(lambda: not direct.exists("name:1"), "the plain key to go")


def test_unlinks_beyond_their_room_are_counted(start_shop, redis_server):
    texts = {"text": {"key": "t:{name}", "table": "product"}}
    node = start_shop(texts, top=f"redis: {redis_server.url}\nthreads: 1\n")
    redis_server.kill()
    assert node.client.delete(*["t:" + "x" * 4000] * 2100) == 2100
    assert 0 < node.metric("lost_unlinks") < 200


def test_a_transaction_that_watch_aborts_invalidates_nothing(wire, sqlite):
    wire.call("GET", "name:1")
    rename(sqlite, "new")
    assert wire.pipeline("WATCH a", "SET a 1", "MULTI", "DEL name:1", "EXEC")[-1] is None
    assert wire.call("GET", "name:1") == "product 1"


def test_writes_and_scripts_that_name_a_cached_key_are_refused(wire, redis_server):
    for reply in wire.pipeline("SET name:1 x", "MSET a 1 name:1 x", "RENAME a name:1",
                               "ZUNIONSTORE name:1 1 z", "SORT l STORE name:1", "BLPOP l name:1 0",
                               "EVAL return 2 a name:1", "FCALL_RO f 1 name:1", "KEYS name:*",
                               "SET lenient:1 x GET", "INCR lenient:1"):
        assert is_error(reply, "READTHROUGH"), reply
    assert is_error(wire.pipeline("MULTI", "SET a 1", "SET name:1 x", "EXEC")[-1], "EXECABORT")
    assert redis_server.client.exists("a", "name:1") == 0
    assert wire.pipeline("SET a name:1", "EVAL return 1 a name:1", "PUBLISH name:1 x",
                         "SPUBLISH name:1 x") == ["OK", None, 0, 0]


def test_passthrough_keys_are_plain_keys(wire):
    assert wire.pipeline("SET name:1:lock x NX", "GET name:1:lock", "KEYS name:*:lock",
                         "DEL name:1:lock name:2:lock") == ["OK", "x", ["name:1:lock"], 1]


def test_on_write_turns_a_fill_into_an_invalidation(wire, sqlite, redis_server):
    for n, (line, reply) in enumerate([("SET lenient:1 x EX 5", "OK"), ("SETNX lenient:1 x", 1),
                                       ("MSET a 1 lenient:1 x", "OK")]):
        wire.call("GET", "lenient:1")
        rename(sqlite, n)
        assert wire.pipeline(line, "GET lenient:1") == [reply, str(n)]
    assert redis_server.client.mget("a", "lenient:1") == [b"1", None]


def test_on_write_and_flush_work_without_redis(start_shop, sqlite, dial):
    wire = dial(start_shop(LENIENT))
    for n, lines in enumerate([["SET lenient:1 x"], ["FLUSHALL"],
                               ["MULTI", "SET lenient:1 x", "EXEC"]]):
        wire.call("GET", "lenient:1")
        rename(sqlite, n)
        assert wire.pipeline(*lines, "GET lenient:1")[-1] == str(n)


def test_seawalls_own_keys_are_not_listed(start, redis_server):
    client = start(redis_server).client
    client.get("name:1")
    client.set("swim", 1)
    assert redis_server.client.keys("sw:*")
    assert client.keys() == list(client.scan_iter(count=2)) == [b"swim"]
    assert client.pipeline().keys().execute() == [[b"swim"]]


def test_a_tracking_client_is_told_not_to_keep_a_cached_key(wire):
    wire.call("HELLO", 3)
    assert wire.pipeline("CLIENT TRACKING ON", "GET name:1") == ["OK", "product 1"]
    assert wire.reply() == ["invalidate", ["name:1"]]


def test_the_keys_of_a_module_loaded_later_are_learnt(start, redis_servers, tmp_path, dial):
    module = tmp_path / "module.so"
    source = Path(__file__).parent / "support" / "redis_module.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", module, source], check=True)
    wire = dial(start(redis_servers.standalone(enable_module_command="local")))
    assert is_error(wire.call("LATE.WRITE", "x", "a"), "ERR unknown command")
    assert wire.pipeline(f"MODULE LOAD {module}", "LATE.WRITE x a") == ["OK", 3]
    wait_until(lambda: is_error(wire.call("LATE.WRITE", "x", "name:1"), "READTHROUGH"))
    assert wire.call("LATE.WRITE", "name:1", "a") == 3
