"""The HTTP interface."""

import base64
import http.client
import json
import socket
import subprocess
from urllib.parse import quote

import pytest

from support.process import free_port

ROW = b'{"id":1,"name":"product 1"}'
CACHES = {
    "product": {"key": "product:{id}", "table": "product"},
    "name": {"key": "name:{name}", "table": "product", "value": "id"},
    "broken": {"key": "broken:{id}", "table": "missing"},
    "rare": {"key": "rare:{id}", "table": "product", "rate": "1/h"},
}


def ask(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def exchange(port, requests):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(requests)
        return connection.makefile("rb").read()


@pytest.fixture
def node(sqlite, start_node):
    sqlite.create_products()
    return start_node(sqlite.config(CACHES, double_delete="0s"))


def test_a_key_is_read_revalidated_and_invalidated(node, sqlite):
    path = "/v1/keys/product:1"
    miss, hit = ask(node.http_port, path), ask(node.http_port, path + "?ignored")
    assert (miss.status, miss.body, hit.body) == (200, ROW, ROW)
    assert miss.getheader("Content-Type") == "application/json"
    assert miss.getheader("Cache-Status").startswith("Seawall; fwd=uri-miss; ttl=5")
    assert hit.getheader("Cache-Status").startswith("Seawall; hit;") and hit.getheader("Age")
    tag = hit.getheader("ETag")
    assert ask(node.http_port, path, If_None_Match=f'"other", W/{tag}').status == 304

    sqlite.execute("UPDATE product SET name = 'new' WHERE id = 1")
    assert ask(node.http_port, path, "DELETE").status == 204
    assert b"new" in ask(node.http_port, path, If_None_Match=tag).body
    assert json.loads(ask(node.http_port, "/v1/explain/product:1").body)["memory"] == "value"


def test_each_outcome_has_its_status(node, sqlite):
    odd = "a/b?c#d %+é\r\nX: y"
    sqlite.insert("product", [(99, odd)])
    assert ask(node.http_port, "/v1/keys/" + quote(f"name:{odd}", safe="")).body == b"99"
    for path, status, words in [
        ("/v1/keys/product:404", 404, b"no such row"),
        ("/v1/keys/product:007", 400, b"INVALIDKEY"),
        ("/v1/keys/nothing:1", 400, b"no cache"),
        ("/v1/keys/product:%zz", 400, b"percent"),
        ("/v1/keys/rare:1", 200, ROW),
        ("/v1/keys/rare:2", 429, b"OVERLOADED"),
        ("/v1/keys/broken:1", 503, b"UNAVAILABLE"),
        ("/v1/reports/nothing", 400, b"unknown report"),
        ("/v1/reports/history/5", 200, b"time_ms"),
        ("/metrics/", 404, b"no such path"),
        ("/readyz", 200, b"ok"),
    ]:
        response = ask(node.http_port, path)
        assert response.status == status and words in response.body, path
    assert ask(node.http_port, "/v1/keys/product:1", "PUT").status == 405


def test_pipelined_requests_are_answered_in_order(node):
    requests = b"".join(b"%s /v1/keys/product:%d HTTP/1.1\r\n\r\n" % request for request in
                        [(b"GET", 1), (b"HEAD", 2), (b"GET", 1), (b"DELETE", 1)])
    replies = exchange(node.http_port, requests + b"GET /v1/keys/product:3 HTTP/1.0\n\n")
    parts = replies.split(b"HTTP/1.1 ")[1:]
    assert [part[:3] for part in parts] == [b"200", b"200", b"200", b"204", b"200"]
    assert [part.split(b"\r\n\r\n")[1][:7] for part in parts] == [
        b'{"id":1', b"", b'{"id":1', b"", b'{"id":3']


@pytest.mark.parametrize("request_bytes, status", [
    (b"*1\r\n$4\r\nPING\r\n", 400),
    (b"GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", 400),
    (b"GET / HTTP/1.1\r\nContent-Length : 5\r\n\r\n", 400),
    (b"POST / HTTP/1.1\r\nContent-Length: 26\r\n\r\nGET /healthz HTTP/1.1\r\n\r\n", 413),
    (b"GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", 413),
    (b"GET /" + b"x" * 20000, 431),
], ids=range(6))
def test_a_bad_request_ends_the_connection(node, request_bytes, status):
    replies = exchange(node.http_port, request_bytes)
    assert replies.startswith(b"HTTP/1.1 %d" % status) and replies.count(b"\r\n\r\n") == 1


def test_a_foreign_page_can_neither_read_nor_invalidate(node):
    own = f"127.0.0.1:{node.http_port}"
    for headers in [{"Origin": "http://evil.example"}, {"Origin": "null"},
                    {"Origin": f"http://x{own}"}, {"Sec_Fetch_Site": "cross-site"},
                    {"Host": "evil.example"}, {"Host": "localhost.evil.example:80"}]:
        for method in ("GET", "DELETE", "OPTIONS"):
            assert ask(node.http_port, "/v1/keys/product:1", method, **headers).status == 403
    assert node.metric("invalidations", cache="product") == 0
    assert ask(node.http_port, "/", Sec_Fetch_Site="cross-site").status == 200
    assert ask(node.http_port, "/v1/keys/product:1", Origin=f"http://{own}").body == ROW


def test_the_password_guards_every_path_but_not_the_probes(sqlite, start_node):
    sqlite.create_products()
    probes = free_port()
    config = f"probes: 127.0.0.1:{probes}\nredis: redis://127.0.0.1:{free_port()}\n"
    node = start_node(config + sqlite.config(), password="ses:ame")
    basic = "Basic " + base64.b64encode(b"anyone:ses:ame").decode()
    for path in ("/", "/metrics", "/readyz", "/v1/keys/product:1"):
        for wrong in ("", "Bearer ses", "Basic ====", basic[:-4]):
            assert ask(node.http_port, path, Authorization=wrong).status == 401
        for right in ("Bearer ses:ame", basic):
            assert ask(node.http_port, path, Authorization=right, Host="a.example").status == 200
        assert ask(probes, path).status == (200 if path in ("/metrics", "/readyz") else 404)


def test_promtool_accepts_the_metrics(sqlite, redis_server, start_node):
    sqlite.create_products()
    node = start_node(f"redis: {redis_server.url}\n" + sqlite.config(CACHES))
    node.client.mget("product:1", "product:2")
    text = ask(node.http_port, "/metrics").body
    assert b'\nseawall_misses_total{cache="product"} 2\n' in text
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    assert checked.returncode == 0, checked.stderr.decode()
