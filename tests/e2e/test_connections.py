"""Connections: order, back-pressure, clients that misbehave, listening and stopping."""

import os
import random
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.node import seawall
from support.process import accepts, free_port, wait_until
from support.wire import LARGE, MB, encode, is_error, vanish

pytestmark = pytest.mark.usefixtures("cap_memory")


def wait_for_reads(node, count):
    wait_until(lambda: node.metric("waiting_reads") == count, f"{count} reads to wait")


def listen_on(node, *addresses):
    listen = ", ".join(f'"{address}"' for address in (f"127.0.0.1:{node.port}", *addresses))
    _, rest = node.config_path.read_text().split("\n", 1)
    node.config_path.write_text(f"listen: [{listen}]\n{rest}")


# ---- Order ----


def test_misses_run_together_and_replies_keep_their_order(shop, dial, hold_loads):
    wire, other = dial(shop), dial(shop)
    wire.call("GET", "name:1")
    with hold_loads():
        wire.send(b"GET name:1\nGET name:2\nPING\nGET name:1\nGET name:3\nECHO end\n")
        assert wire.reply() == "product 1"
        wait_for_reads(shop, 2)
        assert other.call("GET", "name:1") == "product 1"
    assert wire.replies(5) == ["product 2", "PONG", "product 1", "product 3", "end"]


def test_a_del_on_one_connection_holds_for_another(sqlite, shop, dial):
    reader, writer = dial(shop), dial(shop)
    for n in range(50):
        sqlite.execute(f"UPDATE product SET name = 'v{n}' WHERE id = 1")
        assert writer.call("DEL", "name:1") == 1
        assert reader.call("GET", "name:1") == f"v{n}"


def random_request(rng):
    keys = [f"product:{rng.choice([rng.randint(990, 1010), 'x'])}" for _ in range(3)]
    words = rng.choice([
        ["GET", keys[0]], ["MGET", *keys], ["EXISTS", *keys], ["HGETALL", keys[0]],
        ["DEL", keys[0]], ["ECHO", "e" * rng.randint(1, 300)], ["MULTI"], ["EXEC"], ["FROB"], [],
    ])
    if rng.random() < 0.6:
        return encode(*words)
    return " ".join(f'"{word}"' for word in words).encode() + rng.choice([b"\n", b"\r\n"])


@pytest.mark.parametrize("seed", range(3))
def test_any_split_of_the_input_gives_the_same_replies(shop, dial, seed):
    rng = random.Random(seed)
    dial(shop).call("GET", "product:1")
    for largest_piece in (1, 3, 20, 500):
        data = b"".join(random_request(rng) for _ in range(60)) + b"*1\r\n!"
        whole = dial(shop).send(data).rest()
        assert whole.endswith(b"-ERR Protocol error: expected '$'\r\n")

        wire, sent = dial(shop), 0
        while sent < len(data):
            size = rng.randint(1, largest_piece)
            wire.send(data[sent:sent + size])
            sent += size
            os.sched_yield()
        assert wire.rest() == whole


@pytest.mark.concurrent
def test_clients_on_every_thread_get_their_own_replies(start_shop, dial):
    node = start_shop(top="threads: 4\n")

    def work(seed):
        rng = random.Random(seed)
        for _ in range(10):
            wire = dial(node)
            numbers = [rng.randint(1, 40) for _ in range(100)]
            lines = [f"{'DEL' if rng.random() < 0.1 else 'GET'} name:{n}" for n in numbers]
            assert wire.pipeline(*lines) == [
                1 if line[0] == "D" else f"product {n}" for line, n in zip(lines, numbers)]
            assert "redis_version" in wire.call("INFO")
            vanish(wire.send(encode("MGET", *(f"product:{rng.random()}" for _ in range(5)))))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    wait_until(lambda: node.metric("connected_clients") == 1, "the clients to be closed")


# ---- Clients that leave ----


@pytest.mark.concurrent
def test_the_first_waiting_reader_may_vanish(shop, dial, hold_loads):
    with hold_loads():
        first = dial(shop).send(b"GET name:1\nMGET name:2 name:3\nPING\n")
        wait_for_reads(shop, 3)
        others = [dial(shop).send(b"GET name:1\n") for _ in range(20)]
        wait_for_reads(shop, 23)
        vanish(first)
        wait_until(lambda: shop.metric("connected_clients") == 21, "the first to be closed")
    assert [wire.reply() for wire in others] == ["product 1"] * 20


def test_a_client_that_has_finished_sending_gets_its_replies(shop, dial, hold_loads):
    with hold_loads():
        wire = dial(shop).send(b"GET name:1\nPING\n*2\r\n$3\r\nGE").finish()
        wait_for_reads(shop, 1)
    assert wire.rest() == b"$9\r\nproduct 1\r\n+PONG\r\n"


@pytest.mark.parametrize("head", [b"POST / HTTP/1.1\r\n", b"PUT / HTTP/1.1\r\nhost: a\r\n"])
def test_a_browser_is_closed_before_its_body_runs(shop, dial, head):
    assert dial(shop).send(head + b"\r\nSW.CLEAR name\r\n").rest() == b""
    assert (shop.metric("clears", cache="name"), shop.metric("browser_requests")) == (0, 1)


@pytest.mark.parametrize("data, cause", [
    (b"*2\r\n$3\r\nGET\r\n$600000000\r\n" + b"x" * MB, "over 512 MB"),
    (b"*2000000\r\n", "1048576 words"),
    (b"x" * 70_000, "over 64 KB"),
    (b'GET "a\n', "unbalanced quotes"),
    (b"*1\r\n" * 100_000, "expected '$'"),
], ids=["request", "words", "line", "quotes", "nesting"])
def test_broken_input_is_named_after_the_earlier_replies(shop, dial, data, cause):
    wire = dial(shop).send(b"GET name:1\n" + data)
    value, error = wire.replies(2)
    assert value == "product 1" and is_error(error, "ERR Protocol error") and cause in error
    assert wire.rest() == b"" and shop.metric("protocol_errors") == 1


# ---- Back-pressure ----


def test_a_million_requests_may_be_written_before_any_reply_is_read(shop, dial):
    wire = dial(shop).send(encode("GET", "name:1") * 1_000_000).finish()
    assert wire.rest() == b"$9\r\nproduct 1\r\n" * 1_000_000
    assert shop.peak_memory() < 150 * MB


def test_a_client_that_never_reads_costs_little_and_delays_nobody(start_shop, dial):
    node = start_shop(LARGE)
    node.client.get("large:1")
    deaf = dial(node).send(b"GET large:1\n" * 10_000)
    wait_until(lambda: node.metric("memory_hits", cache="large") > 0, "the first replies")
    assert all(dial(node).call("GET", "name:1") == "product 1" for _ in range(4))
    assert node.metric("memory_hits", cache="large") < 100
    assert node.peak_memory() < 100 * MB
    vanish(deaf)


def test_a_client_that_only_writes_is_closed_at_the_limit(shop, dial):
    wire, sent = dial(shop), 0
    with pytest.raises(ConnectionError):
        while sent < 300 * MB:
            wire.send(encode("ECHO", "x" * MB))
            sent += MB
    assert sent > 128 * MB
    assert shop.metric("client_query_buffer_limit_disconnections") == 1
    assert shop.peak_memory() < 200 * MB


def test_large_cold_values_are_loaded_as_they_are_taken(start_shop, dial):
    node = start_shop(LARGE, top="threads: 1\nmemory: 16MB\n")
    wire = dial(node).send(b"".join(b"GET large:%d\n" % n for n in range(1, 10_001)))
    for n in range(1, 201):
        assert wire.reply() == str(n) + "0" * MB
    assert node.metric("misses", cache="large") < 300
    assert node.peak_memory() < 400 * MB
    vanish(wire)


def test_too_large_a_reply_is_an_error(start_shop, dial):
    node = start_shop(LARGE)
    wire = dial(node)
    for _ in ("cold", "warm"):
        assert is_error(wire.call("MGET", *["large:1"] * 10_000), "ERR the reply would be over")
    assert wire.call("PING") == "PONG" and node.metric("oversized_replies") == 2


def test_requests_stay_in_the_socket_while_misses_wait(shop, dial, hold_loads):
    wire = dial(shop)
    data = b"".join(b"EXISTS name:%d\n" % (n % 1000 + 1) for n in range(100_000))
    writer = threading.Thread(target=wire.send, args=[data])
    with hold_loads():
        writer.start()
        wait_until(lambda: shop.metric("waiting_reads") > 100, "the window to fill")
        assert max(shop.metric("total_net_input_bytes") for _ in range(50)) < 200_000
    assert wire.input.read(400_000) == b":1\r\n" * 100_000
    writer.join()


def test_idle_connections_hold_almost_no_memory(start_shop, dial):
    node = start_shop(LARGE)

    def connect(count):
        for _ in range(count):
            assert len(dial(node).pipeline("ECHO " + "x" * 100_000, "GET name:1")) == 2
        return node.peak_memory()

    before = connect(20)
    assert connect(500) - before < 500 * 4096


# ---- Listening and stopping ----


def test_a_socket_file_is_replaced_only_if_it_is_stale(shop, dial, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    shop.stop()
    listen_on(shop, f"unix:{path}")
    path.write_text("precious")
    assert "cannot listen" in seawall("serve", "-c", shop.config_path).stderr
    assert path.read_text() == "precious"
    path.unlink()

    with socket.socket(socket.AF_UNIX) as live:
        live.bind(str(path))
        live.listen()
        assert "already in use" in seawall("serve", "-c", shop.config_path).stderr
    shop.start().client.ping()
    assert dial(path).call("GET", "name:1") == "product 1"
    assert shop.stop() == 0 and not path.exists()


def test_ipv6_is_served(shop, dial):
    port = free_port()
    try:
        socket.create_server(("::1", port), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    shop.stop()
    listen_on(shop, f"[::1]:{port}")
    shop.start().client.ping()
    assert dial(("::1", port)).call("GET", "name:1") == "product 1"


@pytest.mark.concurrent
def test_stopping_answers_the_open_requests_first(shop, dial, hold_loads):
    idle, wire = dial(shop), dial(shop)
    assert idle.call("PING") == "PONG"
    with hold_loads():
        wire.send(b"".join(b"GET name:%d\n" % n for n in range(1, 1001)))
        wait_until(lambda: shop.metric("waiting_reads") > 0, "the reads to wait")
        shop.child.send_signal(signal.SIGTERM)
        assert idle.rest() == b"" and not accepts(shop.port)
    assert wire.replies(1000) == [f"product {n}" for n in range(1, 1001)]
    assert wire.rest() == b""
    assert shop.child.wait(30) == 0


def test_a_client_that_never_reads_cannot_keep_a_node_from_stopping(sqlite, start_node, dial):
    node = start_node(sqlite.config({"large": {**LARGE["large"], "deadline": "1s"}}))
    wait_until(lambda: len(dial(node).call("GET", "large:1")) > MB, "the value to be loaded")
    dial(node).send(b"GET large:1\n" * 1000)
    wait_until(lambda: node.metric("memory_hits", cache="large") > 1, "the first replies")
    assert node.stop() == 0
