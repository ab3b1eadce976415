"""The limits of docs/limits.md that no other subject's tests reach, and awkward clients."""

import select
import ssl

import pytest

from support.node import seawall
from support.process import wait_until
from support.wire import LARGE, MB, SHOP, encode, is_error, vanish

pytestmark = pytest.mark.usefixtures("cap_memory")


def begin_echo(wire, size):
    """Sends all of a request but its end."""
    return wire.send(b"*2\r\n$4\r\nECHO\r\n$%d\r\n" % size + b"x" * size)


# ---- One request ----


def test_keys_and_names_are_taken_up_to_their_limits(start_shop, dial):
    node = start_shop({"text": {"key": "t:{name}", "table": "product", "value": "id"}})
    wire = dial(node)
    assert wire.call("GET", "t:" + "x" * 4094) is None
    assert is_error(wire.call("GET", "t:" + "x" * 4095), "INVALIDKEY a key has at most 4096")
    assert node.metric("invalid_keys", cache="text") == 1
    assert wire.call("CLIENT", "SETNAME", "x" * 1024) == "OK"
    assert is_error(wire.call("CLIENT", "SETNAME", "x" * 1025), "ERR a name is at most 1024")


def test_a_request_of_the_most_words_is_answered(shop, dial):
    wire = dial(shop)
    wire.call("GET", "name:1")
    keys = 2**20 - 1
    wire.send(b"*%d\r\n$6\r\nEXISTS\r\n" % (keys + 1) + b"$6\r\nname:1\r\n" * keys)
    assert wire.reply() == keys


def test_a_value_over_max_value_is_an_error_that_counts(start_shop, dial):
    node = start_shop({"large": {**LARGE["large"], "max_value": "1MB"}})
    assert "larger than max_value" in dial(node).call("GET", "large:1")
    assert node.metric("unavailable_reads", cache="large") == 1


def test_a_transaction_over_its_limit_is_refused(front, dial):
    wire = dial(front)
    assert wire.call("MULTI") == "OK"
    assert wire.send(encode("ECHO", b"x" * (MB - 100)) * 128).replies(128) == ["QUEUED"] * 128
    for command in ("ECHO", "GET", "FROB"):
        assert is_error(wire.call(command, b"x" * 20_000), "ERR a transaction holds at most 128 MB")
    assert is_error(wire.call("EXEC"), "EXECABORT")
    assert front.metric("oversized_transactions") == 3


def test_a_deeply_nested_reply_passes_through(front, dial):
    script = "local t = 1 for i = 1, 1000 do t = {t} end return t"
    wire = dial(front).send(encode("EVAL", script, 0) + encode("QUIT"))
    assert wire.rest() == b"*1\r\n" * 1000 + b":1\r\n+OK\r\n"


# ---- Queues ----


def test_second_deletes_beyond_their_room_go_early(redis_server, start_aside):
    node = start_aside(redis_server.url, double_delete="1h")
    node.client.delete(*(f"user:{n:060000}" for n in range(600)))
    wait_until(lambda: node.metric("aside_second_deletes") > 0)
    assert 0 < node.metric("aside_early_deletes") < 100


def test_fetches_beyond_their_room_are_refused(start_shop, dial, hold_loads):
    node = start_shop({"name": {**SHOP["name"], "filter": "off"}}, top="threads: 1\n")
    node.client.mget(f"name:{n}" for n in range(1, 501))
    with hold_loads():
        for first in range(1000, 1000 + 65 * 2048, 2048):
            last = dial(node).send(encode("EXISTS", *(f"name:{first + n}" for n in range(2048))))
            wait_until(lambda: node.metric("misses", cache="name") >= 500 + first - 1000 + 2048)
        assert is_error(last.reply(), "OVERLOADED cache name has no room")
        assert node.metric("flights") == 131_072
        assert node.metric("overloaded_reads", cache="name") == 2048
        node.kill()


# ---- The configuration file ----


def listed(form, count):
    return ", ".join(form.replace("@", str(n + 1)) for n in range(count))


def with_cache(options, origin=""):
    return (f"origins: {{db: {{url: 'postgres://127.0.0.1/shop', {origin}}}}}\n"
            f"caches: {{c: {{origin: db, table: t, {options}}}}}\n")


CONFIGS = {
    "size": (4 << 20, "4 MB", lambda n: with_cache("key: 'c:{id}'").ljust(n, "#")),
    "caches": (1024, "1024 caches", lambda n: "redis: redis://127.0.0.1\ncaches: {%s}" % listed(
        "c@: {key: 'c@:{id}', mode: aside}", n)),
    "namespace": (128, "1 to 128", lambda n: with_cache("key: 'c:{id}'") + "namespace: " + "n" * n),
    "pattern": (1024, "1024 bytes", lambda n: with_cache(f"key: '{':{id}'.rjust(n, 'c')}'")),
    "placeholders": (8, "8 placeholders", lambda n: with_cache(f"key: 'c{listed('{p@}', n)}'")),
    "columns": (4096, "1 to 4096", lambda n: with_cache(
        f"key: 'c:{{id}}', columns: [{listed('c@', n)}]")),
    "listen": (64, "1 to 64", lambda n: with_cache("key: 'c:{id}'") + (
        f"listen: [{listed('@', n)}]")),
    "replicas": (32, "32 replicas", lambda n: with_cache(
        "key: 'c:{id}'", "replicas: [%s]" % listed("'postgres://127.0.0.1:@/shop'", n))),
    "seeds": (256, "256 seeds", lambda n: "redis: [%s]" % listed("'redis://127.0.0.1:@'", n)),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_file_is_taken_up_to_each_limit(tmp_path, name):
    most, cause, write = CONFIGS[name]
    path = tmp_path / "seawall.yaml"
    for count in (most, most + 1):
        path.write_text(write(count))
        result = seawall("check", "--offline", "-c", path)
        assert result.returncode == count - most, result.stdout + result.stderr
    assert cause in result.stdout + result.stderr


# ---- All clients together ----


@pytest.fixture
def tight(start_shop, cap_memory):
    cap_memory(300)
    return start_shop(LARGE, top="threads: 2\nclient_memory: 16MB\n")


def test_unfinished_requests_stay_within_client_memory(tight, dial):
    small = begin_echo(dial(tight), 1000)
    hogs = []
    for _ in range(12):
        goal = tight.metric("total_net_input_bytes") + 5 * MB
        hogs.append(begin_echo(dial(tight), 5 * MB))
        wait_until(lambda: tight.metric("total_net_input_bytes") > goal)
    wait_until(lambda: tight.metric("client_memory_bytes") <= 16 * MB)
    assert tight.metric("evicted_clients") >= 9 and "over client_memory" in tight.log
    told, _, _ = select.select([hog.socket for hog in hogs], [], [], 60)
    assert told[0].recv(100).startswith(b"-OVERLOADED clients' buffers are over client_memory")
    assert small.send(b"\r\n").reply() == "x" * 1000


def test_readers_that_share_a_value_share_its_charge(tight, dial):
    replies = dial(tight).pipeline(*["GET large:1"] * 100)
    assert {len(reply) for reply in replies} == {MB + 1}
    assert tight.metric("evicted_clients") == 0


def test_unread_replies_stay_within_client_memory(tight, dial):
    tight.client.get("large:1")
    deaf = [dial(tight).send(encode("MGET", *["large:1"] * 10)) for _ in range(8)]
    wait_until(lambda: tight.metric("evicted_clients") >= 7)
    assert len(tight.client.get("large:1")) == MB + 1
    for wire in deaf:
        vanish(wire)
    wait_until(lambda: tight.metric("client_memory_bytes") == 0)


@pytest.mark.parametrize("requests", [
    encode("GET", "name:1") + encode("GET", "large:1") * 10,
    encode("MGET", "name:1", *["large:1"] * 10),
], ids=["pipeline", "mget"])
def test_values_behind_a_miss_stay_within_client_memory(tight, dial, hold_loads, requests):
    tight.client.get("large:1")
    with hold_loads():
        wires = [dial(tight).send(requests) for _ in range(4)]
        wait_until(lambda: tight.metric("evicted_clients") >= 3)
    for wire in wires:
        vanish(wire)
    wait_until(lambda: tight.metric("client_memory_bytes") == 0)


@pytest.mark.concurrent
def test_a_hog_on_one_thread_makes_room_for_a_client_of_another(tight, dial):
    wait_until(lambda: tight.metric("connected_clients") == 1)
    hog = begin_echo(dial(tight), 15 * MB)  # on the thread that has no client
    wait_until(lambda: tight.metric("client_memory_bytes") >= 15 * MB)
    modest = tight.client.connection_pool.get_connection("ECHO")
    modest.send_packed_command([encode("ECHO", b"x" * 3 * MB)[:-2]])
    assert is_error(hog.reply(), "OVERLOADED")
    modest.send_packed_command([b"\r\n"])
    assert len(modest.read_response()) == 3 * MB


def test_replies_of_redis_that_cannot_wait_there_count_too(redis_server, start_node, dial):
    node = start_node(f"redis: {redis_server.url}\nthreads: 1\nclient_memory: 16MB")
    redis_server.client.setrange("large", 3 * MB, "x")
    deaf, other = dial(node), dial(node)
    assert other.call("PING") == "PONG" and deaf.call("INCR", "m") == 1
    node.freeze()
    deaf.send(encode("GET", "large") * 15)
    other.send(encode("INCR", "n"))
    node.thaw()
    assert other.reply() == 1 and node.metric("evicted_clients") == 1


# ---- Awkward clients, on every kind of connection ----


class Door:
    """One way into a node."""

    def __init__(self, node, dial, protocol, tls):
        self.node, self.is_http = node, protocol == "http"
        self.open = lambda: dial(("127.0.0.1", node.http_port if self.is_http else node.port), tls)

    def request(self, key, last=False):
        if self.is_http:
            return b"GET /v1/keys/%s HTTP/1.%d\r\n\r\n" % (key.encode(), not last)
        return encode("GET", key) + encode("QUIT") * last


@pytest.fixture(params=["redis", "redis-tls", "http", "http-tls"])
def door(request, start_shop, certificates, cap_memory, dial):
    cap_memory(300)
    protocol, _, tls = request.param.partition("-")
    files = f"tls: {{certificate: {certificates.certificate}, key: {certificates.key}}}\n"
    node = start_shop(LARGE, top="threads: 1\n" + (files if tls else ""))
    if tls:
        node.client = node.connect(ssl=True, ssl_cert_reqs="none")
    context = ssl.create_default_context(cafile=certificates.authority) if tls else None
    return Door(node, dial, protocol, context)


def test_clients_that_never_read_trickle_or_vanish_harm_nobody(door, hold_loads):
    node = door.node
    node.client.get("large:1")
    deaf = door.open().send(door.request("large:1") * 1000)
    wait_until(lambda: node.metric("client_memory_bytes") > 0, "replies to back up")

    slow = door.open()
    for byte in door.request("name:1", last=True):
        slow.send(bytes([byte]))
        assert node.client.ping()  # the one worker has had a turn
    assert b"product 1" in slow.rest()
    slow.close()
    assert node.metric("memory_hits", cache="large") < 100

    with hold_loads():
        waiting = door.open().send(door.request("name:2"))
        halfway = door.open().send(door.request("name:3")[:-3])
        wait_until(lambda: node.metric("waiting_reads") == 1)
        for wire in (deaf, waiting, halfway):
            vanish(wire)
        wait_until(lambda: node.metric("connected_clients") == 1, "them to be closed")
    assert node.client.get("name:2") == b"product 2" and node.metric("client_memory_bytes") == 0
