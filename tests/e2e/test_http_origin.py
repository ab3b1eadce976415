"""Caches whose values an HTTP service computes."""

import base64
import gzip
import time
from urllib.parse import quote

import pytest
from support.node import seawall
from support.process import free_port, wait_until
from support.wire import encode, is_error

TOKEN = "s3cret-token"


def failure(wire, key):
    reply = wire.call("GET", key)
    assert is_error(reply, ""), reply
    return reply


def test_values_load_once_over_one_connection_with_the_headers(service, start_node):
    headers = {"Authorization": "Bearer ${TOKEN}", "X-Shop": 7}
    config = service.config(url=service.url + "/v%2F1/", headers=headers, connections=1)
    node = start_node(config, env={"TOKEN": TOKEN + "\n"})
    for _ in range(2):
        assert node.client.mget("item:a", "item:A") == [b"/v%2F1/items/a", b"/v%2F1/items/A"]
    first, second = service.requests
    assert first is second  # a handler serves one connection
    assert (first.headers["Authorization"], first.headers["X-Shop"]) == (f"Bearer {TOKEN}", "7")


def test_a_user_in_the_url_is_sent_and_a_proxy_in_the_environment_is_not_used(
    start_service, start_node
):
    service, proxy = start_service(), start_service()
    url = service.url.replace("//", f"//shop:{TOKEN}@") + "/base"
    node = start_node(service.config(url=url), env={"http_proxy": proxy.url, "no_proxy": ""})
    assert node.client.get("item:1") == b"/base/items/1"
    credentials = base64.b64encode(f"shop:{TOKEN}".encode()).decode()
    assert service.requests[0].headers["Authorization"] == f"Basic {credentials}"
    assert not proxy.paths


def test_key_text_stays_inside_its_part_of_the_url(service, start_node, dial):
    wire = dial(start_node(service.config({"path": "items/{id}?q={ id }&n=é"})))
    for text in ["a/b", "a?b=c&d#e", "a b+c", "%2e%2e", "é☃", "x\r\nA: b", "@a:1", "...", "{id}"]:
        escaped = quote(text, safe="")
        assert wire.call("GET", f"item:{text}") == f"/items/{escaped}?q={escaped}&n=%C3%A9"
    service.paths.clear()
    for text in [".", "..", "../a", "a/../../b", "..\\a", "a/.."]:
        assert "as a segment" in failure(wire, f"item:{text}")
    assert not service.paths


def test_each_status_has_its_meaning(service, start_node, dial):
    wire = dial(start_node(service.config(breaker="off")))
    service.always(200)
    assert wire.call("GET", "item:empty") == ""
    for status, body in [(404, b"no"), (410, b"x" * 200_000)]:
        service.always(status, body)
        assert [wire.call("GET", f"item:{status}") for _ in range(2)] == [None, None]
        assert service.paths.count(f"/items/{status}") == 1
    for status in [201, 204, 206, 301, 302, 400, 401, 403, 429, 500, 502, 503, 504]:
        service.always(status, b"", {"Location": "/elsewhere"})
        assert f"status {status}" in failure(wire, f"item:{status}")
    assert "/elsewhere" not in service.paths


def test_a_body_that_is_cut_short_is_no_value(service, start_node, dial):
    def cut(request):
        request.reply(200, b"half", {"Content-Length": 8})
        request.close_connection = True

    service.answer = cut
    assert "no answer" in failure(dial(start_node(service.config())), "item:1")


def test_a_connection_that_the_service_closed_is_replaced(service, start_node):
    def close(request):
        request.reply(200, b"v")
        request.close_connection = True

    service.answer = close
    node = start_node(service.config(connections=1))
    assert [node.client.get(f"item:{n}") for n in range(20)] == [b"v"] * 20


def test_max_value_holds_while_reading_and_after_decompression(service, start_node, dial):
    def endless(request):
        request.reply(200, b"", {"Content-Length": 1 << 50})
        while not service.ended.is_set():
            request.wfile.write(b"x" * 4096)

    wire = dial(start_node(service.config({"max_value": "5000B"})))
    service.always(200, gzip.compress(b"x" * 5000), {"Content-Encoding": "gzip"})
    assert wire.call("GET", "item:1") == "x" * 5000
    service.always(200, gzip.compress(b"x" * 5001), {"Content-Encoding": "gzip"})
    assert "max_value" in failure(wire, "item:2")
    service.answer = endless
    assert "max_value" in failure(wire, "item:3")


@pytest.mark.parametrize("trickles", [False, True])
def test_the_timeout_holds_against_a_stalled_service(service, start_node, dial, trickles):
    def stall(request):
        if trickles:
            request.reply(200, b"", {"Content-Length": 1 << 20})
        while not service.ended.wait(0.02):
            request.wfile.write(b"x" * trickles)

    service.answer = stall
    wire = dial(start_node(service.config(timeout="400ms")))
    assert "timed out after 400ms" in failure(wire, "item:1")


def test_stopping_interrupts_a_request(service, start_node, dial):
    service.answer = lambda request: service.ended.wait()
    node = start_node(service.config({"deadline": "100ms"}, timeout="1h"))
    dial(node).send(encode("GET", "item:1"))
    wait_until(lambda: service.paths)
    assert node.stop() == 0


@pytest.mark.parametrize("status, headers", [
    (429, {"Retry-After": 1}),
    (503, {"Date": "Mon, 01 Jan 2001 00:00:00 GMT",
           "Retry-After": "Mon, 01 Jan 2001 00:00:01 GMT"}),
])
def test_retry_after_is_honoured(service, start_node, dial, status, headers):
    wire = dial(start_node(service.config(breaker={"pause": "1ms"})))
    service.always(status, b"", headers)
    start = time.monotonic()
    assert f"status {status}" in failure(wire, "item:1")
    service.always(200, b"v")
    wait_until(lambda: wire.call("GET", "item:2") == "v")
    assert time.monotonic() - start > 0.95
    assert len(service.paths) == 2


def test_tls_is_verified(start_service, start_node, certificates, dial):
    service = start_service(certificates)
    trusting = {"ca_file": str(certificates.authority)}
    misnamed = {"url": service.url.replace("localhost", "127.0.0.1"), **trusting}
    for origin in [{}, misnamed]:
        assert "certificate" in failure(dial(start_node(service.config(**origin))), "item:1")
    assert not service.paths
    assert start_node(service.config(**trusting)).client.get("item:1") == b"/items/1"


def test_a_reload_drops_what_another_path_or_header_gave(service, start_node):
    service.answer = lambda request: request.reply(200, str(len(service.paths)).encode())
    node = start_node(service.config(headers={"A": "1", "Authorization": TOKEN}))
    assert node.client.get("item:1") == b"1"
    for cache, headers, value in [
        ({}, {"Authorization": TOKEN, "A": "1"}, b"1"),
        ({}, {"Authorization": TOKEN + "2", "A": "1"}, b"2"),
        ({"path": "/other/{id}"}, {"Authorization": TOKEN + "2", "A": "1"}, b"3"),
    ]:
        node.write_config(service.config(cache, headers=headers))
        node.client.execute_command("SW.RELOAD")
        assert node.client.get("item:1") == value
    assert TOKEN not in node.log


def test_a_filter_takes_its_keys_from_a_database(service, sqlite, start_node):
    sqlite.create_products(100)
    service.answer = lambda request: request.reply(200 if len(request.path) <= 10 else 404, b"v")
    listing = {"mode": "trusted", "keys": "SELECT id FROM product", "origin": "db"}
    node = start_node(service.config({"filter": listing}, {"db": {"url": sqlite.url}}))
    wait_until(lambda: node.metric("filter_complete", cache="item"), "a complete filter")
    for start in range(1000, 6000, 500):
        assert not any(node.client.mget(f"item:{n}" for n in range(start, start + 500)))
    assert node.metric("filter_answers", cache="item") > 4000 and len(service.paths) < 1000
    assert node.client.mget(f"item:{n}" for n in range(1, 101)) == [b"v"] * 100


def test_check_reaches_the_service(service, tmp_path):
    def check(**origin):
        (tmp_path / "seawall.yaml").write_text(service.config(headers={"A": TOKEN}, **origin))
        done = seawall("check", "-c", tmp_path / "seawall.yaml")
        assert TOKEN not in done.stdout + done.stderr
        return done.returncode, done.stdout.splitlines()[-1].split(None, 1)

    for status, level in [(200, "ok"), (404, "ok"), (401, "warning"), (503, "warning")]:
        service.always(status, b"page")
        finding = f"origin api: {service.url} answers with status {status}"
        assert check() == (level != "ok", [level, finding])
    status, (level, finding) = check(url=f"http://u:{TOKEN}@127.0.0.1:{free_port()}")
    assert (status, level) == (1, "error") and "connect" in finding


def test_hget_reads_a_json_object_and_refuses_anything_else(service, start_node, dial):
    wire = dial(start_node(service.config()))
    service.always(200, b' {\n "tags": [1, {"name": "}"}],\n "name" : "caf\\u00e9", "n": 1.50}\n')
    assert wire.call("HMGET", "item:1", "name", "n", "other") == ["café", "1.50", None]
    others = [b"", b"text", b"[1]", b'"name"', b'{"name": ', b"{name}", b"\xff", b"{}\n{}"]
    for n, body in enumerate(others):
        service.always(200, body)
        for command in [["HGET", f"item:x{n}", "name"], ["HGETALL", f"item:x{n}"]]:
            assert is_error(wire.call(*command), "WRONGTYPE"), body


@pytest.mark.parametrize("cache, origin, cause", [
    ({"table": "t"}, {}, "table needs a database"),
    ({}, {"url": "sqlite:a.db"}, "path needs an HTTP origin"),
    ({}, {"url": "sqlite:a.db", "headers": {"A": TOKEN}}, "only for an HTTP origin"),
    ({}, {"feed": "on"}, "only a database has a feed"),
    ({}, {"replicas": "http://localhost"}, "only for PostgreSQL and MySQL"),
    ({}, {"ca_file": "ca.pem"}, "only for an https://"),
    ({}, {"url": "https://localhost", "ca_file": "ca.pem"}, "cannot read the ca_file"),
    ({}, {"url": f"http://localhost?token={TOKEN}"}, "query string"),
    ({}, {"url": "ftp://localhost"}, "must begin"),
    ({}, {"headers": {"A": f"{TOKEN}\r\nB: c"}}, "line break"),
    ({}, {"headers": {f"A: {TOKEN}": "b"}}, "plain name"),
    ({}, {"headers": f"A {TOKEN}"}, "must be a map"),
    ({"path": "/items"}, {}, "does not use {id}"),
    ({"path": "/{id}/{other}?token=" + TOKEN}, {}, "no placeholder"),
    ({"path": "/../{id}"}, {}, "as a segment"),
    ({"path": "http://localhost/{id}"}, {}, "whole URL"),
    ({"filter": "on"}, {}, "give the filter 'keys'"),
])
def test_a_contradiction_is_refused_with_its_line(service, tmp_path, cache, origin, cause):
    file = tmp_path / "seawall.yaml"
    file.write_text(f"listen: {free_port()}\nhttp: off\nstate_dir: state\n"
                    + service.config(cache, **origin))
    done = seawall("serve", "-c", file)
    assert done.returncode != 0 and cause in done.stderr and "seawall.yaml:" in done.stderr
    assert TOKEN not in done.stderr
