"""A node that is short of file descriptors."""

import contextlib
import resource
import time

import pytest

from support.databases import eventually
from support.node import Node
from support.process import wait_until
from support.wire import encode, is_error


@pytest.fixture
def start_cramped(sqlite, tmp_path, cap_memory):
    """Starts a node whose hard limit is 99 open files."""
    sqlite.create_products()
    with contextlib.ExitStack() as stack:
        def start(top=""):
            node = Node(tmp_path / "node", f"{top}threads: 1\n{sqlite.config()}")
            node.popen_options["preexec_fn"] = lambda: resource.setrlimit(
                resource.RLIMIT_NOFILE, (99, 99))
            stack.callback(node.start().stop)
            return node

        yield start


@contextlib.contextmanager
def starved(node):
    """In its block the node can open nothing. What it has open stays."""
    node.client.ping()
    limits = resource.prlimit(node.child.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(node.child.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(node.child.pid, resource.RLIMIT_NOFILE, limits)


def processor_time(node):
    info = node.client.info("cpu")
    return info["used_cpu_sys"] + info["used_cpu_user"]


def test_clients_beyond_the_limit_are_told_and_loads_go_on(start_cramped, dial):
    node = start_cramped()
    wires = [dial(node) for _ in range(node.metric("maxclients") + 1)]
    assert is_error(wires[-1].reply(), "ERR max number of clients")
    assert dial(("127.0.0.1", node.http_port)).rest().startswith(b"HTTP/1.1 503")
    assert wires[0].call("EXISTS", "product:1") == 1
    assert node.metric("rejected_connections") >= 2


def test_subscribers_leave_the_origin_its_descriptors(start_cramped, redis_server, dial):
    node = start_cramped(f"redis: {redis_server.url}\n")
    wires = [dial(node) for _ in range(node.metric("maxclients") - 10)]
    replies = [wire.call("SUBSCRIBE", "news") for wire in wires]
    assert replies[0] == ["subscribe", "news", 1]
    assert is_error(replies[-1], "UNAVAILABLE Redis: max number of clients")
    assert wires[-1].pipeline("EXISTS product:1", "INCR n") == [1, 1]


def test_with_none_free_a_node_serves_what_it_can_and_recovers(fleet, redis_server, dial):
    node, = fleet.start(redis_server.url, 1)
    early = dial(node)
    assert early.call("GET", "product:1") == "product 1"
    with starved(node):
        late = dial(node).send(encode("PING"))
        redis_server.client.client_kill_filter(_type="normal", skipme=True)
        wait_until(lambda: "new clients must wait: Too many open files" in node.log)
        wait_until(lambda: "is unavailable: Too many open files" in node.log)
        assert early.call("GET", "product:1") == "product 1"
        assert is_error(early.call("INCR", "n"), "UNAVAILABLE Redis: Too many open files")
        before = processor_time(node)
        time.sleep(0.5)  # the span over which idleness is measured
        assert processor_time(node) - before < 0.2
    assert late.reply() == "PONG" and node.metric("listener_pauses") > 0
    fleet.settle()
    assert eventually(lambda: node.client.incr("n")) == 1


def test_a_load_that_cannot_connect_says_why_and_recovers(server_database, start_node, dial):
    server_database.create_products()
    node = start_node(server_database.config(
        {"name": {"key": "name:{id}", "table": "product", "value": "name", "filter": "off"}}))
    wire = dial(node)
    assert wire.call("GET", "name:2") == "product 2"
    with starved(node):
        server_database.end_sessions()
        reply = wire.call("GET", "name:1")
        assert is_error(reply, "UNAVAILABLE") and "cannot connect" in reply
        assert "Too many open files" in reply or "socket (24)" in reply
    assert eventually(lambda: node.client.get("name:1")) == b"product 1"
