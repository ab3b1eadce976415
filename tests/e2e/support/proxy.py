"""A loopback TCP proxy that a test owns, to stage what a network does to a connection."""

import contextlib
import socket
import threading
import time

import pytest

from .process import free_port


def _hang_up(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Forwards its own `port` to `target_port`, which may be changed at any time."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.port = free_port()
        self.delay = 0  # seconds added to each piece that a client sends
        self.connections = 0  # accepted so far
        self.held = 0  # pieces that a freeze is holding back now
        self._frozen = set()
        self._frozen_ports = set()
        self._ends = set()
        self._changed = threading.Condition()
        self._listener = None
        self.accept()

    def freeze(self, requests=True, replies=True):
        """Holds bytes back until `thaw`. Connections stay open, and new ones are accepted."""
        with self._changed:
            self._frozen = {way for way, on in [("requests", requests), ("replies", replies)] if on}
            self._changed.notify_all()

    def freeze_one(self, port):
        """Holds back the replies of the one connection that the target sees coming from `port`."""
        self._frozen_ports.add(port)

    def thaw(self):
        self._frozen_ports.clear()
        self.freeze(requests=False, replies=False)

    def cut(self):
        """Closes every open connection, and drops what was held back."""
        with self._changed:
            for end in self._ends:
                _hang_up(end)
            self._ends.clear()
            self._changed.notify_all()

    def refuse(self):
        """Cuts, and refuses new connections until `accept`."""
        with self._changed:
            listener, self._listener = self._listener, None
        if listener:
            _hang_up(listener)
            self._acceptor.join()
            listener.close()
        self.cut()

    def accept(self):
        if not self._listener:
            self._listener = socket.create_server(("127.0.0.1", self.port), backlog=512)
            self._acceptor = self._spawn(self._accept_all, self._listener)

    @staticmethod
    def _spawn(work, *arguments):
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        thread.start()
        return thread

    def _accept_all(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                with self._changed:
                    self.connections += 1
                    self._ends.add(client)
                self._spawn(self._serve, client)

    def _serve(self, client):
        with client, socket.socket() as server:
            with self._changed:
                self._ends.add(server)
            if server.connect_ex(("127.0.0.1", self.target_port)) == 0:
                replies = self._spawn(self._pump, server, client, "replies")
                self._pump(client, server, "requests")
                replies.join()
            with self._changed:
                self._ends -= {client, server}

    def _holds(self, way, port):
        return way in self._frozen or port in self._frozen_ports

    def _pump(self, source, sink, way):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            port = source.getsockname()[1]
            while piece := source.recv(1 << 16):
                if way == "requests" and self.delay:
                    time.sleep(self.delay)
                with self._changed:
                    self.held += 1
                    while self._holds(way, port) and sink in self._ends:
                        self._changed.wait()
                    self.held -= 1
                sink.sendall(piece)
        _hang_up(sink)


@pytest.fixture
def start_proxy():
    """Starts proxies: `start_proxy(target_port)`."""
    proxies = []

    def start(target_port):
        proxies.append(Proxy(target_port))
        return proxies[-1]

    yield start
    for proxy in proxies:
        proxy.refuse()
