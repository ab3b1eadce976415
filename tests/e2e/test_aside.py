"""Aside caches on one Redis: copies, a client's own writes, and the options."""

import subprocess
import threading
import time

import pytest
import redis

from support.asides import aside_config, await_copy, calls, source_of
from support.node import seawall
from support.process import wait_until
from support.wire import encode, is_error


@pytest.fixture
def direct(redis_server):
    return redis_server.client


@pytest.fixture
def node(redis_server, start_aside):
    return start_aside(redis_server.url)


@pytest.fixture
def deaf_node(redis_server, start_aside, start_proxy):
    """Starts a node, and gives a function that silently stops it hearing of changes."""
    proxy = start_proxy(redis_server.port)

    def start(**options):
        def deafen():
            ears = [c for c in redis_server.client.client_list() if "t" in c["flags"]]
            assert ears
            for ear in ears:
                proxy.freeze_one(int(ear["addr"].split(":")[1]))

        return start_aside(f"redis://127.0.0.1:{proxy.port}", **options), deafen

    return start


def test_a_key_read_a_million_times_costs_redis_fewer_than_ten_reads(node, redis_server, direct):
    direct.set("user:1", "ann")
    command = f"redis-benchmark -p {node.port} -n 1000000 -c 20 -P 250 -q GET user:1"
    subprocess.run(command.split(), check=True, capture_output=True, timeout=300)
    assert node.metric("aside_hits") + node.metric("aside_misses") >= 1_000_000
    assert calls(redis_server, "get", "mget", "pttl") < 10


def test_values_stay_in_redis_unchanged_and_every_command_works(node, direct, dial):
    client = dial(node)
    assert client.pipeline("SET user:1 5", "INCR user:1", "GET user:1", "TTL user:1") == [
        "OK", 6, "6", -1
    ]  # fmt: skip
    assert direct.get("user:1") == b"6"
    assert client.pipeline("HSET user:2 a b", "HGET user:2 a", "TYPE user:2") == [1, "b", "hash"]
    assert is_error(client.call("GET", "user:2"), "WRONGTYPE")
    assert client.call("SET", "user:3", "") == "OK"
    for _ in range(2):
        assert client.call("MGET", "user:1", "user:2", "user:3", "user:4") == ["6", None, "", None]
    assert client.pipeline("SET other x", "MGET user:1 other") == ["OK", ["6", "x"]]
    assert sorted(client.call("KEYS", "user:*")) == ["user:1", "user:2", "user:3"]
    assert is_error(client.call("HGET", "user:1", "a"), "WRONGTYPE")
    assert client.call("DEL", "user:1", "user:9") == 1


@pytest.mark.parametrize(
    "change, after",
    [
        ("SET user:1 new", b"new"),
        ("DEL user:1", None),
        ("RENAME user:1 other", None),
        ("PEXPIRE user:1 1", None),
        ("FLUSHALL", None),
        ("FLUSHDB ASYNC", None),
        ("SWAPDB 0 1", None),
    ],
)
def test_another_programs_change_reaches_the_copy(node, direct, change, after):
    direct.set("user:1", "old")
    await_copy(node.client, "user:1", b"old")
    direct.execute_command(*change.split())
    await_copy(node.client, "user:1", after)
    direct.set("user:1", "again")
    await_copy(node.client, "user:1", b"again")


def test_each_database_has_its_own_copy(node, redis_server):
    clients = {index: node.connect(db=index) for index in (0, 3, 7)}
    for value in (b"old", b"new"):
        for index in clients:
            redis.Redis(port=redis_server.port, db=index).set("user:1", b"%s%d" % (value, index))
        for index, client in clients.items():
            await_copy(client, "user:1", b"%s%d" % (value, index))
        assert [c.get("user:1") for c in clients.values()] == [value + b"%d" % i for i in clients]


def test_a_copy_ends_with_its_key_even_if_redis_says_nothing(deaf_node, direct):
    node, deafen = deaf_node(max_unconfirmed="1h")
    direct.set("user:1", "old", px=1000)
    await_copy(node.client, "user:1", b"old")
    deafen()
    wait_until(lambda: not direct.exists("user:1"))
    assert node.client.get("user:1") is None


@pytest.mark.parametrize("option", ["ttl", "max_unconfirmed"])
def test_a_frozen_tracking_connection_is_trusted_only_so_long(deaf_node, direct, option):
    node, deafen = deaf_node(**{"max_unconfirmed": "1h", option: "300ms"})
    direct.set("user:1", "old")
    await_copy(node.client, "user:1", b"old")
    deafen()
    direct.set("user:1", "new")
    time.sleep(0.3)
    assert node.client.get("user:1") == b"new"


def test_confirmations_keep_a_copy_past_max_unconfirmed(redis_server, start_aside, direct):
    node = start_aside(redis_server.url, max_unconfirmed="1s")
    direct.set("user:1", "old")
    wait_until(lambda: node.client.execute_command("SW.GET", "user:1")[5] > 1200, "an old copy")


def test_a_cut_tracking_connection_drops_the_copies(deaf_node, direct):
    node, deafen = deaf_node(max_unconfirmed="1h")
    direct.set("user:1", "old")
    await_copy(node.client, "user:1", b"old")
    deafen()
    direct.set("user:1", "new")
    direct.client_kill_filter(_type="normal", skipme=True)
    await_copy(node.client, "user:1", b"new")


def test_a_fetch_that_a_change_overtakes_is_not_kept(redis_server, start_aside, start_proxy, dial):
    proxy, direct = start_proxy(redis_server.port), redis_server.client
    node = start_aside(f"redis://127.0.0.1:{proxy.port}")
    node.client.get("user:0")
    fetcher = next(c for c in direct.client_list() if c["cmd"] == "pttl")
    direct.set("user:1", "old")
    wait_until(lambda: node.metric("aside_changes") == 1)
    proxy.freeze_one(int(fetcher["addr"].split(":")[1]))
    early = dial(node).send(encode("GET", "user:1"))
    wait_until(lambda: calls(redis_server, "pttl") == 2)
    direct.set("user:1", "new")
    wait_until(lambda: node.metric("aside_changes") == 2)
    late = dial(node).send(encode("GET", "user:1"))
    proxy.thaw()
    assert (early.reply(), late.reply(), node.client.get("user:1")) == ("old", "new", b"new")


WRITES = {
    "plain": ["SET user:1 new"],
    "second key": ["MSET other x user:1 new"],
    "transaction": ["MULTI", "SET user:1 new", "EXEC"],
    "script": ["EVAL return(redis.call('set',KEYS[1],'new')) 1 user:1"],
    "script that hides its key": ["EVAL return(redis.call('set','user:1','new')) 0"],
    "script in a transaction": ["MULTI", "EVAL return(redis.call('set','user:1','new')) 0", "EXEC"],
    "swap": ["SWAPDB 0 1"],
    "unanswered": ["CLIENT REPLY SKIP", "SET user:1 new"],
}


def test_a_client_reads_its_own_writes_without_hearing_of_them(deaf_node, redis_server, dial):
    node, deafen = deaf_node(max_unconfirmed="1h")
    client, other = dial(node), redis.Redis(port=redis_server.port, db=1)
    deafen()
    for name, lines in WRITES.items():
        for pipelined in (False, True):
            other.set("user:1", "new")
            client.call("SET", "user:1", "old")
            assert client.call("GET", "user:1") == "old"
            client.send(b"".join(encode(*line.split()) for line in ["GET user:1", *lines]))
            if pipelined:
                client.send(encode("GET", "user:1"))
            assert client.replies(1 + len(lines) * (name != "unanswered"))[0] == "old", name
            assert (client.reply() if pipelined else client.call("GET", "user:1")) == "new", name


def test_a_read_does_not_see_the_write_behind_it(node, dial):
    lines = [line for i in range(300) for line in (f"GET user:{i % 7}", f"SET user:{i % 7} {i}")]
    expected = [str(i - 7) if i >= 7 else None for i in range(300)]
    assert dial(node).pipeline(*lines)[::2] == expected


def test_a_watching_client_reads_redis_itself(deaf_node, direct, dial):
    node, deafen = deaf_node(max_unconfirmed="1h")
    direct.set("user:1", "old")
    await_copy(node.client, "user:1", b"old")
    deafen()
    direct.set("user:1", "new")
    assert dial(node).pipeline("WATCH user:1", "GET user:1") == ["OK", "new"]
    assert dial(node).pipeline("MULTI", "GET user:1", "EXEC")[2] == ["new"]


def test_without_tracking_no_copy_is_kept_and_check_says_so(redis_server, start_aside, direct):
    node = start_aside(redis_server.url)
    assert "client tracking" not in seawall("check", "-c", node.config_path).stderr
    direct.execute_command("ACL", "SETUSER", "default", "-client|tracking")
    node = start_aside(redis_server.url)
    for value in (b"old", b"new"):
        direct.set("user:1", value)
        assert [node.client.get("user:1") for _ in range(3)] == [value] * 3
    assert source_of(node.client, "user:1") == "redis" and node.metric("aside_tracking") == 0
    checked = seawall("check", "-c", node.config_path)
    assert checked.returncode == 1 and "gives no client tracking" in checked.stdout + checked.stderr


def test_copies_stay_within_the_memory_budget(redis_server, start_aside, direct):
    node = start_aside(redis_server.url, top="memory: 2MB\n", max_value="8KB")
    keys = [f"user:{i}" for i in range(2000)]
    direct.mset({"user:big": b"x" * 9000, **dict.fromkeys(keys, b"x" * 4000)})
    await_copy(node.client, "user:1", b"x" * 4000)
    assert node.client.mget(keys) == [b"x" * 4000] * 2000
    assert node.metric("memory_evictions") > 0 and node.metric("memory_used_bytes") <= 2 << 20
    assert [source_of(node.client, "user:big") for _ in range(2)] == ["redis"] * 2


# ---- jitter, double_delete and UNLINK ----


def test_jitter_shortens_relative_expiries_only_where_it_is_set(redis_server, start_aside, direct):
    forms = ["SET {} v EX 1000", "SET {} ex NX px 1000000", "SETEX {} 1000 v", "EXPIRE {} 1000"]

    def lives(node, form, prefix="user"):
        keys = [f"{prefix}:{i}" for i in range(40)]
        direct.delete(*keys) if "NX" in form else direct.mset(dict.fromkeys(keys, "v"))
        for key in keys:
            assert node.client.execute_command(*form.format(key).split())
        return [direct.ttl(key) for key in keys]

    plain, jittered = start_aside(redis_server.url), start_aside(redis_server.url, jitter="50%")
    for form in forms:
        found = lives(jittered, form)
        assert 450 < min(found) < 700 and 800 < max(found) <= 1000, form
        assert min(lives(plain, form) + lives(jittered, form, "other")) > 950
    assert set(lives(jittered, "SET {} v")) == {-1}
    with pytest.raises(redis.ResponseError, match="invalid expire time in 'setex'"):
        jittered.client.setex("user:1", 0, "v")


def test_double_delete_removes_what_a_slow_reader_put_back(redis_server, start_aside, dial):
    node, direct = start_aside(redis_server.url, double_delete="1s"), redis_server.client
    client = dial(node)
    client.pipeline("MULTI", "DEL user:0", "DISCARD", "DEL user:1 other", "SET user:0 kept")
    client.pipeline("MULTI", "SELECT 2", "UNLINK user:2", "EXEC", "SET user:2 stale", "SELECT 0")
    client.pipeline("MSET user:1 stale other kept user:2 kept")
    wait_until(lambda: node.metric("aside_second_deletes") == 2)
    assert direct.mget("user:0", "user:1", "user:2", "other") == [b"kept", None, b"kept", b"kept"]
    assert client.pipeline("GET user:1", "SELECT 2", "GET user:2") == [None, "OK", None]


@pytest.mark.parametrize("protocol", [2, 3])
def test_only_a_delete_that_redis_ran_is_repeated(redis_server, start_aside, direct, dial,
                                                  protocol):
    node = start_aside(redis_server.url, double_delete="1h")
    client = dial(node)
    direct.hset("user:1", "name", "kept")
    client.call("HELLO", protocol)
    assert is_error(client.pipeline("GET a", "GETDEL user:1")[1], "WRONGTYPE")
    assert client.pipeline("WATCH a", "SET a 1", "MULTI", "DEL user:1", "EXEC")[-1] is None
    assert client.pipeline("GETDEL", "GETDEL user:2", "SET user:2 stale")[1:] == [None, "OK"]
    assert node.stop() == 0
    assert (direct.exists("user:1"), direct.exists("user:2")) == (1, 0)


def test_a_second_delete_stays_out_of_other_databases(redis_server, start_aside, direct, dial):
    node = start_aside(redis_server.url, double_delete="1h")
    direct.set("user:1", "kept")
    assert dial(node).pipeline("SELECT 2", "DEL user:1") == ["OK", 0]
    direct.execute_command("ACL", "SETUSER", "default", "-select")
    assert node.stop() == 0 and direct.get("user:1") == b"kept"


def test_a_stopping_node_sends_its_second_deletes(redis_server, start_aside, direct):
    node = start_aside(redis_server.url, double_delete="1h")
    node.client.delete("user:1")
    node.client.set("user:1", "stale")
    assert node.stop() == 0 and direct.get("user:1") is None


def test_deletes_reach_redis_as_unlink(node, redis_server, direct):
    direct.sadd("user:1", *range(5000))
    assert node.client.delete("user:1", "user:2") == 1
    assert (calls(redis_server, "del"), calls(redis_server, "unlink")) == (0, 1)


# ---- wait ----


@pytest.mark.parametrize("node_count, tracking", [(1, True), (3, True), (2, False)])
def test_500_readers_of_an_expired_key_cost_one_query(
    redis_server, start_aside, direct, node_count, tracking
):
    if not tracking:
        direct.execute_command("ACL", "SETUSER", "default", "-client|tracking")
    nodes = [start_aside(redis_server.url, wait="20s") for _ in range(node_count)]
    nodes[0].client.set("user:1", "old", px=50)
    nodes[0].client.get("user:1")
    wait_until(lambda: not direct.exists("user:1"))
    queries, values = [], []

    def misses():
        return sum(node.metric("aside_misses") for node in nodes)

    def read(client):
        if (value := client.get("user:1")) is None:
            queries.append(client)
            wait_until(lambda: misses() >= before + 500, "every reader")
            client.setex("user:1", 600, value := b"new")
        values.append(value)

    before = misses()
    clients = [nodes[i % node_count].connect() for i in range(500)]
    threads = [threading.Thread(target=read, args=[client]) for client in clients]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(queries) == 1 and values == [b"new"] * 500


def test_500_callers_that_share_a_connection_cost_one_query(redis_server, start_aside, dial):
    node = start_aside(redis_server.url, wait="20s")
    shared = dial(node).send(encode("GET", "user:1") * 500)
    assert shared.reply() is None
    shared.send(encode("SET", "user:1", "ann") + encode("GET", "user:1"))
    assert shared.replies(501) == ["ann"] * 499 + ["OK", "ann"]


def test_held_readers_get_nil_when_the_wait_is_over(redis_server, start_aside, dial):
    node = start_aside(redis_server.url, wait="300ms")
    began = time.monotonic()
    assert dial(node).call("GET", "user:1") is None
    others = [dial(node).send(encode("GET", "user:1")) for _ in range(5)]
    assert [other.reply() for other in others] == [None] * 5
    assert time.monotonic() - began >= 0.29


def test_nobody_waits_for_itself_or_for_a_turn_that_is_over(redis_server, start_aside, dial):
    node = start_aside(redis_server.url, wait="20s")
    first, second, third = dial(node), dial(node), dial(node)
    for client in (first, second, third):
        client.socket.settimeout(10)
    assert [first.call("GET", "user:1") for _ in range(3)] == [None] * 3
    assert first.pipeline("SET user:1 a", "DEL user:1") == ["OK", 1]
    assert second.call("GET", "user:1") is None
    third.send(encode("GET", "user:1"))
    wait_until(lambda: node.metric("aside_misses") == 5)
    redis_server.client.set("user:1", "direct")
    assert third.reply() == "direct"
    wait_until(lambda: not redis_server.client.keys("sw:wait:*"), timeout=10)


# ---- Configuration ----


@pytest.mark.concurrent
def test_a_reload_turns_a_cache_on_and_changes_its_mode(redis_server, start_node, sqlite, direct):
    sqlite.create_products(3)
    top = f"redis: {redis_server.url}\n"
    aside = aside_config(redis_server.url, key="product:{id}").replace("threads: 2\n", "")
    node = start_node(top)

    def reload(config):
        node.write_config(config)
        assert node.client.execute_command("SW.RELOAD")

    for value in (b"first", b"second"):
        direct.set("product:1", value)
        reload(aside)
        await_copy(node.client, "product:1", value)
        reload(aside)
        assert source_of(node.client, "product:1") == "memory"
        reload(top + sqlite.config())
        assert b'"id":1' in node.client.get("product:1")


def test_the_most_literal_pattern_wins_and_passthrough_beats_both(
    redis_server, start_node, sqlite, direct
):
    sqlite.create_products(3)
    asides = "  views: {key: 'product:{id}:views', mode: aside}\n  all: {key: '{k}', mode: aside}\n"
    top = f"redis: {redis_server.url}\npassthrough: ['lock:*']\n"
    node = start_node(top + sqlite.config() + asides)
    for key in ("product:1:views", "anything"):
        assert node.client.incr(key) == 1
        await_copy(node.client, key, b"1")
    row = node.client.get("product:1")
    assert node.client.mget("product:1:views", "product:1", "lock:1") == [b"1", row, None]
    reads = node.metric("aside_hits") + node.metric("aside_misses")
    assert node.client.get("lock:1") is None
    assert node.metric("aside_hits") + node.metric("aside_misses") == reads


@pytest.mark.parametrize(
    "text, cause",
    [
        ("caches: {a: {key: 'a:{id}', mode: aside}}", "needs redis"),
        (aside_config("redis://127.0.0.1", table="t"), "table cannot go with mode: aside"),
        (aside_config("redis://127.0.0.1", consistency="strict"), "consistency cannot go with"),
        (aside_config("redis://127.0.0.1", mode="read-through", wait="1s"), "wait needs mode"),
        (
            "redis: redis://127.0.0.1\n"
            "caches: {a: {key: 'a:{id}', mode: aside}, b: {key: 'a:{x}', mode: aside}}",
            "same key pattern",
        ),
    ],
)
def test_options_that_make_no_sense_are_errors(tmp_path, text, cause):
    (tmp_path / "seawall.yaml").write_text(text)
    checked = seawall("check", "--offline", cwd=tmp_path)
    assert checked.returncode == 1 and cause in checked.stdout + checked.stderr
