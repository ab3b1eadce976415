"""`seawall keys --big`, `--expiry` and `--names`, and `seawall report`."""

import json
import re
from html.parser import HTMLParser

import pytest
import redis
from support.keys import keys
from support.node import seawall
from support.process import free_port
from support.wire import SHOP

MARKUP = "</script><img src=x onerror=alert(1)>&amp;"


@pytest.fixture
def configure(tmp_path):
    """Writes the configuration of a node that is not running."""

    def write(url):
        path = tmp_path / "seawall.yaml"
        path.write_text(f"listen: 127.0.0.1:{free_port()}\nredis: {url}\n")
        return path

    return write


@pytest.fixture
def fleet_shop(redis_server, start_node, sqlite):
    """Products 1, 2 and 987 have long names. The caches `secret` and `session` are sensitive."""
    secret = {"key": "secret:{id}", "table": "product", "sensitive": True, "compress": "off"}
    plain = {"key": "plain:{id}", "table": "product", "value": "name", "compress": "off"}
    sqlite.create_products(1000)
    sqlite.execute(f"UPDATE product SET name = '{'x' * 40000}' WHERE id IN (1, 2, 987)")
    config = sqlite.config({**SHOP, "secret": secret, "plain": plain}, double_delete="0s")
    session = "caches:\n  session: {key: 'session:{id}', mode: aside, sensitive: true}\n"
    return start_node(f"redis: {redis_server.url}\n" + config.replace("caches:\n", session))


def fill(server, count, name, *options):
    """`name` and the options are Lua, in which `i` counts."""
    call = ", ".join(["'SET'", name, "'v'", *options])
    server.client.eval(f"for i = 1, {count} do redis.call({call}) end", 0)


def test_big_keys_of_every_type_are_found_and_their_neighbours_are_not(redis_server, configure):
    client = redis_server.client
    fill(redis_server, 5000, "'a:small:' .. i")
    for size, count, word in ((10241, 5001, "big"), (10240, 5000, "fit")):
        client.set(f"a:{word}:string", "x" * size)
        client.rpush(f"a:{word}:list", *range(count))
        client.sadd(f"a:{word}:set", *range(count))
        client.hset(f"a:{word}:hash", mapping=dict.fromkeys(range(count), 1))
        client.zadd(f"a:{word}:zset", dict.fromkeys(range(count), 1))
    client.hset("a:big:fields", mapping={**dict.fromkeys(range(50), 1), "one": "x" * 100_000})
    redis.Redis(port=redis_server.port, db=3).set("a:big:elsewhere", "x" * 500_000)

    found = keys(configure(redis_server.url), "--big")
    listed = {item["key"].removeprefix("a:big:"): item for item in found["keys"]}
    assert set(listed) == {"string", "list", "set", "hash", "zset", "fields", "elsewhere"}
    assert (found["scanned"], found["big"]) == (5012, 7)
    assert (listed["string"]["bytes"], listed["set"]["elements"]) == (10241, 5001)
    assert listed["elsewhere"]["database"] == 3
    assert "Compress" in listed["string"]["advice"] and "Split" in listed["hash"]["advice"]


def test_every_shard_is_scanned(redis_servers, configure):
    cluster = redis_servers.cluster()
    names = [f"a:big:{i}" for i in range(30)]
    for name in names:
        cluster.owner_of(name).client.set(name, "x" * 20000)
    found = keys(configure(cluster.url), "--big")
    assert sorted(item["key"] for item in found["keys"]) == sorted(names)


def test_big_keys_are_found_where_memory_usage_is_not_allowed(redis_servers, configure):
    server = redis_servers.standalone(rename_command='MEMORY ""')
    server.client.mset({"a:b:big": "x" * 20000, "a:b:small": "x"})
    assert [item["key"] for item in keys(configure(server.url), "--big")["keys"]] == ["a:b:big"]


def test_a_redis_that_is_down_is_named(configure):
    port = free_port()
    done = seawall("keys", "--big", "-c", configure(f"redis://127.0.0.1:{port}"))
    assert (done.returncode, done.stdout) == (1, "") and str(port) in done.stderr


def test_entries_go_by_their_users_keys_and_the_node_learns_of_the_scan(fleet_shop, redis_server):
    fleet_shop.client.mget("plain:1", "name:2", "name:3")
    redis_server.client.rpush("a:long:list", *range(6000))
    found = keys(fleet_shop, "--big")
    listed = {item["key"]: item for item in found["keys"]}
    assert set(listed) == {"plain:1", "name:2", "a:long:list"} and found["big"] == 3
    assert listed["plain:1"]["cache"] == "plain" and "compress" in listed["plain:1"]["advice"]

    def known():
        report = json.loads(fleet_shop.client.execute_command("SW.REPORT", "big"))
        return {item["key"] for item in report["keys"]}

    assert known() == set(listed)
    redis_server.client.delete("a:long:list")
    keys(fleet_shop, "--big")
    assert known() == {"plain:1", "name:2"}


def test_a_wave_is_told_from_keys_that_expire_evenly(redis_server, configure):
    fill(redis_server, 20000, "'even:key:' .. i", "'EX'", "600 + i % 3000")
    fill(redis_server, 300, "'kept:key:' .. i")
    config = configure(redis_server.url)
    assert keys(config, "--expiry")["redis"]["waves"] == []

    fill(redis_server, 3000, "'batch:key:' .. i", "'EX'", "1830")
    forecast = keys(config, "--expiry")["redis"]
    assert (forecast["keys"], forecast["without_expiry"]) == (23300, 300)
    assert sum(span["keys"] for span in forecast["spans"]) == 23000
    [wave] = forecast["waves"]
    assert wave["mostly"] == "batch:" and 3000 <= wave["keys"] < 3100
    assert 1800 < wave["in_seconds"] <= 1830


def test_a_cache_without_jitter_makes_a_wave_in_memory(start_shop):
    caches = {
        name: {"key": name + ":{id}", "table": "product", "ttl": ttl, "jitter": jitter}
        for name, ttl, jitter in (("rigid", "20m", "0%"), ("spread", "2h", "20%"))
    }
    node = start_shop(caches)
    node.client.mget([f"{name}:{i}" for name in caches for i in range(1, 1001)])
    forecast = keys(node, "--expiry")["memory"]
    assert forecast["keys"] == 2000
    assert [(wave["mostly"], wave["keys"]) for wave in forecast["waves"]] == [("rigid:{id}", 1000)]


def test_a_rare_bad_name_is_listed_among_thousands_of_one_shape(redis_server, configure):
    fill(redis_server, 3000, "'user_' .. i")
    bad = ["a:b", "a::c", "a:b:c d", "a:b:" + "c" * 200]
    redis_server.client.mset(dict.fromkeys([*bad, "shop:user:1", "shop:用户:2:cart"], 1))
    found = keys(configure(redis_server.url), "--names")
    assert (found["scanned"], found["bad"], len(found["keys"])) == (3006, 3004, 14)
    assert {item["key"] for item in found["keys"]} > set(bad)


def test_tables_hold_no_control_bytes(redis_server, configure):
    redis_server.client.set(b"\x1b[2J\xff\n", "x" * 20000)
    done = seawall("keys", "--big", "--names", "--expiry", "-c", configure(redis_server.url))
    assert done.returncode == 0 and "\x1b" not in done.stdout
    assert re.search(r"\\x1b\[2J\\xff\\x0a +string +19.5 KB +Compress", done.stdout)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text())
        self.data = json.loads(next(text for text in self.texts if text.startswith("{")))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def write_report(node, path, *flags):
    done = seawall("report", "-c", node.config_path, "-o", path, *flags)
    assert done.returncode == 0, done.stderr
    return Page(path)


def test_a_report_keeps_keys_as_text_and_compares(fleet_shop, redis_server, tmp_path):
    redis_server.client.mset({MARKUP: "x" * 20000, "a:big:gone": "x" * 20000})
    fleet_shop.client.get(MARKUP)
    first = write_report(fleet_shop, tmp_path / "first.html")
    assert first.texts.count(MARKUP) >= 3  # it is hot, big and badly named
    assert "img" not in first.tags and first.tags.count("script") == 1

    redis_server.client.delete("a:big:gone")
    redis_server.client.mset({MARKUP: "x" * 30000, "a:big:1": "x" * 20000, "a:big:2": "x" * 20001})
    second = write_report(fleet_shop, tmp_path / "first.html", "--compare", tmp_path / "first.html")
    changes = {(item["change"], item["name"]) for item in second.data["comparison"]["changes"]}
    assert changes >= {("New big key", "a:big:1"), ("No longer big", "a:big:gone")}
    assert {"name": "Big keys", "now": "3", "before": "2", "change": "+1"} in second.data["summary"]
    assert second.data["big"]["keys"][0]["before"] == 20000
    assert second.texts.count("a:big:gone") == 1


@pytest.mark.parametrize(
    "content, cause",
    [("<html>hello", "not a report"), ("", "not a report"), ('{"seawall_report": 9}', "format 9")],
)
def test_only_a_report_can_be_compared_with(configure, tmp_path, content, cause):
    (tmp_path / "old").write_text(content)
    config = configure(f"redis://127.0.0.1:{free_port()}")
    done = seawall("report", "-c", config, "--compare", "old", cwd=tmp_path)
    assert done.returncode == 1 and cause in done.stderr


def test_sensitive_keys_appear_nowhere(fleet_shop, tmp_path):
    fleet_shop.client.set("session:hush hush", "x" * 20000)
    for _ in range(50):
        fleet_shop.client.get("session:hush hush")
        fleet_shop.client.strlen("session:hush hush")
        fleet_shop.client.mget("secret:987", "secret:98765")
    page = write_report(fleet_shop, tmp_path / "report.html")
    assert {item["key"] for item in page.data["big"]["keys"]} == {"secret:{id}", "session:{id}"}
    assert not re.search("hush|secret:9", (tmp_path / "report.html").read_text())
