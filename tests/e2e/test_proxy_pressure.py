"""Memory stays flat when one side of the proxy is faster than the other."""

import contextlib
import socket
import subprocess

import pytest

from support.wire import MB, encode

pytestmark = pytest.mark.usefixtures("cap_memory")


def test_a_million_piped_commands(front, redis_server):
    before = front.peak_memory()
    lines = b"".join(encode("INCR", f"k{n}") for n in range(1000)) * 1000
    result = subprocess.run(["redis-cli", "-p", str(front.port), "--pipe"], input=lines,
                            capture_output=True, timeout=120)
    assert b"errors: 0, replies: 1000000" in result.stdout
    assert redis_server.client.get("k999") == b"1000"
    assert front.peak_memory() - before < 8 * MB


def test_huge_replies_wait_in_redis_for_a_slow_reader(front, redis_server, dial):
    redis_server.client.setrange("huge", 100 * MB - 1, "x")
    redis_server.client.rpush("list", *[b"y" * 5000] * 2000)
    before = front.peak_memory()
    slow = dial(front).send(encode("GET", "huge") + encode("LRANGE", "list", 0, -1) * 3)
    slow.input.peek(1)
    assert dial(front).pipeline("SET a 1", "GET a") == ["OK", "1"]
    assert slow.reply() == "\0" * (100 * MB - 1) + "x"
    assert slow.replies(3) == [["y" * 5000] * 2000] * 3
    assert front.peak_memory() - before < 32 * MB


def test_a_subscriber_that_does_not_read_meets_the_limit_of_redis(redis_servers, start_front, dial):
    server = redis_servers.standalone(client_output_buffer_limit="pubsub 16mb 0 0")
    node = start_front(server)
    subscriber = dial(node)
    subscriber.call("SUBSCRIBE", "news")
    before = node.peak_memory()
    publisher, burst = dial(server), encode("PUBLISH", "news", b"x" * 4000) * 100
    assert any(publisher.send(burst).replies(100)[-1] == 0 for _ in range(500))
    assert node.peak_memory() - before < 16 * MB
    assert subscriber.rest().endswith(b"x\r\n")


def test_half_a_reply_ends_the_connection(front, redis_server, dial):
    redis_server.client.setrange("huge", 64 * MB, "x")
    wire = dial(front).send(encode("GET", "huge") + encode("PING"))
    assert wire.input.readline() == b"$%d\r\n" % (64 * MB + 1)
    redis_server.kill()
    assert wire.rest().strip(b"\0") == b""


def test_a_pipeline_of_large_replies_beside_a_busy_client(front, redis_server, dial):
    redis_server.client.setrange("large", MB - 1, "x")
    before, busy = front.peak_memory(), dial(front)
    slow = dial(front).send(encode("GET", "large") * 300)
    assert [busy.call("INCR", "n") for _ in range(100)] == list(range(1, 101))
    assert all(len(slow.reply()) == MB for _ in range(300))
    assert front.peak_memory() - before < 128 * MB


def test_commands_keep_their_order_behind_another_clients_huge_reply(redis_server, start_proxy,
                                                                     start_node, dial):
    def send(wire, *words):
        wire.send(encode(*words))
        assert node.client.ping() and node.client.ping()  # the one worker has had a whole turn

    direct, network = redis_server.client, start_proxy(redis_server.port)
    direct.setrange("huge", 64 * MB - 1, "x")
    node = start_node(f"redis: redis://127.0.0.1:{network.port}\nthreads: 1")
    greedy, writer, other = dial(node), dial(node), dial(node)
    assert writer.call("SET", "a", "old") == "OK"
    [link] = [each for each in direct.client_list() if each["name"] == "seawall-proxy"]
    direct.execute_command("CLIENT PAUSE 60000 WRITE")
    network.freeze_one(port := int(link["addr"].split(":")[1]))
    send(greedy, "GET", "huge")
    send(writer, "SET", "a", "new")
    send(other, "GET", "b")
    network.thaw()
    greedy.input.peek(1)
    network.freeze_one(port)
    send(writer, "GET", "a")
    with contextlib.suppress(TimeoutError):  # time for the read to overtake, if it can
        writer.socket.settimeout(0.3)
        writer.socket.recv(1, socket.MSG_PEEK)
    writer.socket.settimeout(60)
    direct.execute_command("CLIENT UNPAUSE")
    network.thaw()
    assert writer.replies(2) == ["OK", "new"]
