"""A client that speaks the Redis protocol byte by byte, and a small shop to point it at."""

import contextlib
import socket
import struct

import pytest

SHOP = {
    "product": {"key": "product:{id}", "table": "product"},
    "name": {"key": "name:{id}", "table": "product", "value": "name"},
}
MB = 1 << 20
LARGE = {"large": {
    "key": "large:{id}", "params": {"id": "int"}, "value": "v",
    "query": f"SELECT {{id}} || hex(zeroblob({MB // 2})) AS v"}}


class Error(str):
    """An error reply."""


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def is_error(reply, start):
    return isinstance(reply, Error) and reply.startswith(start)


class Wire:
    def __init__(self, address, tls=None):
        if isinstance(address, tuple):
            self.socket = socket.create_connection(address)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(str(address))
        self.socket.settimeout(60)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self.input = self.socket.makefile("rb")

    def send(self, data):
        self.socket.sendall(data)
        return self

    def reply(self):
        line = self.input.readline()
        assert line.endswith(b"\r\n"), f"the connection ended with {line!r}"
        kind, rest = line[:1], line[1:-2].decode(errors="replace")
        if kind in b"+-":
            return rest if kind == b"+" else Error(rest)
        if kind == b":":
            return int(rest)
        if kind == b"_" or rest == "-1":
            return None
        if kind in b"$=":
            return self.input.read(int(rest) + 2)[:-2].decode()
        if kind == b"%":
            return {self.reply(): self.reply() for _ in range(int(rest))}
        assert kind in b"*~>", line
        return self.replies(int(rest))

    def replies(self, count):
        return [self.reply() for _ in range(count)]

    def call(self, *words):
        return self.send(encode(*words)).reply()

    def pipeline(self, *lines):
        return self.send(b"".join(encode(*line.split()) for line in lines)).replies(len(lines))

    def rest(self):
        """Everything until the server closes."""
        return self.input.read()

    def finish(self):
        self.socket.shutdown(socket.SHUT_WR)
        return self

    def close(self):
        self.input.close()
        self.socket.close()


def vanish(wire):
    """Resets the connection."""
    wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wire.close()


@pytest.fixture
def dial():
    """Opens a Wire to a node, a (host, port) or a socket file, and closes it after the test."""
    wires = []

    def open_wire(where, tls=None):
        wires.append(Wire(("127.0.0.1", where.port) if hasattr(where, "port") else where, tls))
        return wires[-1]

    yield open_wire
    for wire in wires:
        wire.close()


@pytest.fixture
def start_shop(sqlite, start_node):
    """Starts a node with the caches of SHOP, and any others, over 1,000 products in SQLite."""
    sqlite.create_products(1000)

    def start(caches=None, top="threads: 2\n", **options):
        config = sqlite.config({**SHOP, **(caches or {})}, double_delete="0s")
        return start_node(top + config, **options)

    return start


@pytest.fixture
def shop(start_shop):
    return start_shop()


@pytest.fixture
def hold_loads(sqlite):
    """In its block, no load from the SQLite origin finishes."""

    @contextlib.contextmanager
    def hold():
        sqlite.execute("BEGIN EXCLUSIVE")
        try:
            yield
        finally:
            sqlite.execute("COMMIT")

    return hold
