"""An HTTP service on loopback, to be an origin."""

import contextlib
import http.server
import json
import ssl
import threading

import pytest


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(self)
        self.server.paths.append(self.path)
        with contextlib.suppress(OSError):  # the node has hung up
            self.server.answer(self)

    do_POST = do_GET

    def reply(self, status, body=b"", headers=None):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Service(http.server.ThreadingHTTPServer):
    """Gives each request its path as the value, until the test sets `answer`."""

    def __init__(self, certificates):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.paths = [], []
        self.ended = threading.Event()
        self.answer = lambda request: request.reply(200, request.path.encode())
        self.url = f"http://127.0.0.1:{self.server_port}"
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates.certificate, certificates.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = f"https://localhost:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def always(self, *reply):
        self.answer = lambda request: request.reply(*reply)

    def config(self, cache=None, origins=None, **origin):
        """YAML for the origin `api`, and the cache `item` on it."""
        api = {"url": self.url, "timeout": "20s", **origin}
        item = {"key": "item:{id}", "origin": "api", "path": "/items/{id}", "deadline": "25s"}
        return (f"origins: {json.dumps({'api': api, **(origins or {})})}\n"
                f"caches: {json.dumps({'item': {**item, **(cache or {})}})}\n")

    def stop(self):
        self.ended.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def start_service():
    with contextlib.ExitStack() as stack:

        def start(certificates=None):
            service = Service(certificates)
            stack.callback(service.stop)
            return service

        yield start


@pytest.fixture
def service(start_service):
    return start_service()
