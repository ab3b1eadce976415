"""Many readers, races with DEL, and origins that are down, slow, frozen or replaced."""

import concurrent.futures
import contextlib
import os
import shutil
import socket
import subprocess

import pytest
import redis

from support.database_servers import PASSWORD, USER
from support.databases import Sqlite, eventually, read_all
from support.process import wait_until

ROW = b'{"id":%d,"name":"product %d"}'
HELD = {"key": "product:{id}", "value": "name",
        "query": "SELECT name, barrier() FROM product WHERE id = {id}"}


def row(n):
    return ROW % (n, n)


@pytest.fixture
def proxied(server_database, start_proxy):
    server_database.create_products()
    proxy = start_proxy(server_database.port)
    server_database.url = server_database.url_with(port=proxy.port)
    return proxy


@pytest.mark.concurrent
def test_500_readers_cost_one_query(server_database, start_node):
    server_database.create_products()
    node = start_node(server_database.config({"product": HELD}))
    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(socket.create_connection(("127.0.0.1", node.port), 30))
                   for _ in range(500)]
        with server_database.barrier() as wait_for_query:
            for reader in readers:
                reader.sendall(b"GET product:7\r\n")
            wait_for_query()
            wait_until(lambda: node.metric("misses", cache="product") == 500)
        assert {reader.recv(100) for reader in readers} == {b"$9\r\nproduct 7\r\n"}
    assert server_database.queries() == 1


@pytest.mark.concurrent
@pytest.mark.parametrize("source", [
    {"table": "product"}, {"query": "SELECT * FROM product WHERE id = {id}"}
], ids=["table", "query"])
def test_20000_cold_keys_cost_at_most_1000_queries(server_database, proxied, start_node, source):
    server_database.insert("product", ((n, f"product {n}") for n in range(11, 20001)))
    proxied.delay = 0.005
    node = start_node(server_database.config({"product": {"key": "product:{id}", **source}}))
    with socket.create_connection(("127.0.0.1", node.port), 30) as reader:
        replies = reader.makefile("rb")
        reader.sendall(b"".join(b"GET product:%d\r\n" % n for n in range(1, 501)))
        for n in range(1, 20001):
            assert replies.readline()[:1] == b"$" and replies.readline() == row(n) + b"\r\n"
            if n + 500 <= 20000:
                reader.sendall(b"GET product:%d\r\n" % (n + 500))
    assert 20000 / 256 <= server_database.queries() <= 1000


@pytest.mark.concurrent
def test_a_load_overtaken_by_del_is_never_kept(server_database, start_node):
    server_database.create_products(20)
    node = start_node(server_database.config({"product": HELD}, double_delete="0s"))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for n in range(1, 21):
            with server_database.barrier() as wait_for_query:
                early = pool.submit(node.client.get, f"product:{n}")
                wait_for_query()
                server_database.execute(f"UPDATE product SET name = 'new' WHERE id = {n}")
                node.client.delete(f"product:{n}")
            assert early.result() == b"product %d" % n
            assert node.client.get(f"product:{n}") == b"new"


def test_a_node_starts_and_runs_while_its_origin_is_down(server_database, proxied, start_node):
    proxied.refuse()
    node = start_node(server_database.config(breaker="off"))
    for outage in [1, 2]:
        for reply in read_all(node, [f"product:{n}" for n in range(outage + 1, 30)]):
            assert str(reply).startswith("UNAVAILABLE") and "refused" in str(reply)
        proxied.accept()
        assert eventually(lambda: node.client.get(f"product:{outage}")) == row(outage)
        proxied.refuse()
    assert node.client.get("product:1") == row(1)
    assert node.log.count("origin db is back") == 2 and PASSWORD not in node.log


def test_a_query_is_first_planned_on_a_session_that_has_failed(server_database, proxied,
                                                               start_node):
    proxied.refuse()
    caches = {"id": {"key": "id:{name}", "value": "id",
                     "query": "SELECT id FROM product WHERE name = {name}"}}
    node = start_node(server_database.config(caches, connections=1, breaker="off"))
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE"):
        node.client.get("id:product 1")
    proxied.accept()
    assert eventually(lambda: node.client.get("id:product 2")) == b"2"


def test_errors_name_their_cause_and_no_secret(server_database, start_node):
    verified = {"postgres": "verify-full", "mysql": "VERIFY_IDENTITY"}[server_database.kind]
    for url, cause in [
        (server_database.url_with(password="n0t-it"), "password"),
        (server_database.url_with(name="nowhere"), "database.*nowhere"),
        (f"{server_database.url}?sslmode={verified}", "SSL|TLS"),
    ]:
        node = start_node(server_database.config(url=url))
        with pytest.raises(redis.ResponseError, match=f"^UNAVAILABLE.*({cause})") as failure:
            node.client.get("product:1")
        for secret in ["n0t-it", PASSWORD]:
            assert secret not in str(failure.value) + node.log


def test_a_unix_socket_serves(server_database, start_node):
    server_database.create_products()
    server = server_database.server
    options = f"host={server.folder}&port={server.port}" if server_database.kind == "postgres" \
        else f"socket={server.socket}"
    url = f"{server_database.kind}://{USER}:{PASSWORD}@/{server_database.name}?{options}"
    assert start_node(server_database.config(url=url)).client.get("product:1") == row(1)


def test_a_connection_that_died_while_idle_costs_no_error(server_database, proxied, start_node):
    node = start_node(server_database.config(connections=1))
    for n, end in enumerate([server_database.end_sessions, proxied.cut] * 2, 1):
        assert node.client.get(f"product:{n}") == row(n)
        end()
    assert node.client.get("product:9") == row(9)


def test_the_timeout_holds_against_a_frozen_server(server_database, proxied, start_node):
    node = start_node(server_database.config(connections=1, timeout="500ms", breaker="off"))
    assert eventually(lambda: node.client.get("product:1")) == row(1)
    proxied.freeze()
    for cause in ["timed out after 500ms", "cannot connect.*no answer within 500ms"]:
        with pytest.raises(redis.ResponseError, match=f"^UNAVAILABLE.*{cause}"):
            node.client.get("product:2")
    proxied.thaw()
    assert eventually(lambda: node.client.get("product:2")) == row(2)


def test_the_server_ends_a_query_that_has_timed_out(server_database, start_node):
    server_database.create_products()
    node = start_node(server_database.config({"product": HELD}, timeout="500ms"))
    with server_database.barrier():
        with pytest.raises(redis.ResponseError, match="^UNAVAILABLE.*500ms"):
            node.client.get("product:1")
        wait_until(lambda: server_database.held() == 0)


def test_a_node_stops_while_its_origin_is_frozen(server_database, proxied, start_node):
    proxied.freeze()
    node = start_node(server_database.config(timeout="1h"))
    wait_until(lambda: proxied.held)
    assert node.stop() == 0


def test_sqlite_ends_an_endless_query_and_a_wait_for_a_lock(sqlite, start_node):
    sqlite.create_products()
    endless = ("WITH RECURSIVE r(n) AS (SELECT {id} UNION ALL SELECT n + 1 FROM r)"
               " SELECT count(*) FROM r")
    node = start_node(sqlite.config({
        "product": {"key": "product:{id}", "table": "product"},
        "endless": {"key": "endless:{id}", "query": endless},
    }, timeout="300ms", breaker="off"))
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE.*timed out"):
        node.client.get("endless:1")
    sqlite.execute("BEGIN EXCLUSIVE")  # which would wait if a lock were held between loads
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE.*locked"):
        node.client.get("product:1")
    sqlite.execute("COMMIT")
    assert eventually(lambda: node.client.get("product:1")) == row(1)


def test_sqlite_follows_its_file_and_never_creates_it(sqlite, start_node, tmp_path):
    sqlite.path.unlink(missing_ok=True)
    node = start_node(sqlite.config(connections=1, breaker="off"))
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE.*shop.db.*No such file"):
        node.client.get("product:1")
    assert not sqlite.path.exists()
    for n, replace in enumerate([os.rename, os.rename, shutil.copyfile], 1):
        other = Sqlite(tmp_path / f"other{n}.db")
        other.create_products()
        other.execute(f"UPDATE product SET name = 'file {n}'")
        other.connection.close()
        replace(other.path, sqlite.path)
        assert node.client.get(f"product:{n}") == b'{"id":%d,"name":"file %d"}' % (n, n)
    sqlite.path.write_text("not a database " * 100)
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE.*not a database"):
        node.client.get("product:9")


RESOLVER = """
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return host && strcmp(host, "db.test") == 0 ? EAI_AGAIN : real(host, port, hints, found);
}
"""


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_name_server_that_keeps_failing_holds_no_connection(kind, start_node, tmp_path):
    resolver = tmp_path / "resolver.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-xc", "-", "-o", resolver],
                   input=RESOLVER, text=True, check=True)
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    node = start_node(f"""
        origins: {{db: {{url: "{kind}://app@db.test/shop", timeout: 200ms}}}}
        caches: {{product: {{key: "product:{{id}}", origin: db, table: product, deadline: 25s}}}}
    """, env={"LD_PRELOAD": str(resolver), "ASAN_OPTIONS": options})
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE cannot connect"):
        node.client.get("product:1")
