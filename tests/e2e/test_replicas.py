"""Loads from real replicas, which lag, break and turn out to be other servers."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.node import seawall
from support.process import free_port, wait_until
from support.replication import PostgresStandby, serving

WINDOW_S = 0.5
_ids = itertools.count()


def configure(database, ports=None, cache=None, **origin):
    """`where:N` is the port of the server that loads it."""
    port = "inet_server_port()" if database.kind == "postgres" else "@@port"
    where = {"key": "where:{id}", "value": "port", "params": {"id": "int"}, "filter": "off",
             "query": f"SELECT {port} AS port FROM product WHERE id = 1 AND {{id}} >= 0"}
    name = {"key": "name:{id}", "table": "product", "value": "name"}
    replicas = [f"{database.kind}://127.0.0.1:{port}" for port in ports or [database.replica.port]]
    origin = {"replicas": replicas, "double_delete": f"{WINDOW_S}s", **origin}
    return database.config({"where": {**where, **(cache or {})}, "name": name}, **origin)


def answerer(node):
    return int(node.client.get(f"where:{next(_ids)}"))


def await_answerer(node, server):
    wait_until(lambda: answerer(node) == server.port, "a load from that server")


def answerers(node, seconds):
    end = time.monotonic() + seconds
    found = []
    wait_until(lambda: found.append(answerer(node)) or time.monotonic() > end)
    return found


def check(tmp_path, config):
    (tmp_path / "seawall.yaml").write_text(config)
    done = seawall("check", "-c", tmp_path / "seawall.yaml")
    return next(line for line in done.stdout.splitlines() if ": replica " in line)


def test_replicas_share_the_loads_while_the_primary_is_written_to(
    replicated, start_node, start_proxy
):
    proxies = [start_proxy(replicated.replica.port) for _ in range(2)]
    node = start_node(configure(replicated, [proxy.port for proxy in proxies]))

    def both_are_used():
        replicated.execute(f"UPDATE product SET name = '{next(_ids)}' WHERE id = 2")
        with ThreadPoolExecutor(8) as pool:
            return all(pool.map(answerer, [node] * 32)) and node.log.count("is in use") >= 2

    wait_until(both_are_used)
    wait_until(lambda: {answerer(node) for _ in range(10)} == {replicated.replica.port})
    assert node.metric("replica_queries", origin="db") >= 10


def test_an_idle_primary_is_asked_little_and_only_during_loads(replicated, start_node):
    if replicated.kind == "postgres":
        replicated.execute("SELECT pg_switch_wal()")  # its position is now past a header
    node = start_node(configure(replicated, connections=1))
    await_answerer(node, replicated.replica)
    before, start = replicated.queries(), time.monotonic()
    ports = answerers(node, 2 * WINDOW_S)
    samples = replicated.queries() - before - ports.count(replicated.port)
    assert samples <= 5 * (time.monotonic() - start) + 2
    assert ports.count(replicated.replica.port) > len(ports) / 2
    before = replicated.queries()
    time.sleep(WINDOW_S)
    assert replicated.queries() == before


@pytest.mark.parametrize("fault", ["pause", "disconnect"])
def test_a_replica_that_falls_behind_never_brings_an_old_row_back(replicated, start_node, fault):
    node = start_node(configure(replicated))
    await_answerer(node, replicated.replica)
    getattr(replicated.replica, fault)()
    replicated.execute("UPDATE product SET name = 'new' WHERE id = 3")
    node.client.delete("name:3")

    def is_given_up():
        assert node.client.get("name:3") == b"new"
        return answerer(node) and "it lags" in node.log

    wait_until(is_given_up)
    assert set(answerers(node, WINDOW_S)) == {replicated.port}
    assert node.client.get("name:3") == b"new"
    replicated.replica.resume()
    await_answerer(node, replicated.replica)


@pytest.mark.parametrize("replicated", ["postgres"], indirect=True)
def test_a_replica_that_is_always_a_little_behind_is_used(replicated, start_node):
    delay = "ALTER SYSTEM SET recovery_min_apply_delay = {}", "SELECT pg_reload_conf()"
    replicated.replica.execute(delay[0].format(150), delay[1])
    node = start_node(configure(replicated, double_delete="1s"))

    def after_a_write():
        replicated.execute(f"UPDATE product SET name = '{next(_ids)}' WHERE id = 2")
        return answerer(node)

    wait_until(lambda: all(after_a_write() == replicated.replica.port for _ in range(50)))
    replicated.replica.execute(delay[0].format(0), delay[1])


def test_a_strict_cache_loads_from_the_primary(replicated, start_node):
    node = start_node(configure(replicated, cache={"consistency": "strict"}))
    wait_until(lambda: node.client.get(f"name:{next(_ids) + 100}") or "is in use" in node.log)
    assert {answerer(node) for _ in range(10)} == {replicated.port}


@pytest.mark.parametrize("fault, mend", [("freeze", "thaw"), ("refuse", "accept")])
def test_the_primary_answers_for_a_replica_that_fails(
    replicated, start_node, start_proxy, fault, mend
):
    proxy = start_proxy(replicated.replica.port)
    node = start_node(configure(replicated, [proxy.port], {"deadline": "2s"}, timeout="2s",
                                breaker={"min_queries": 1}))
    await_answerer(node, replicated.replica)
    getattr(proxy, fault)()
    assert {answerer(node) for _ in range(20)} == {replicated.port}
    assert "is not in use" in node.log and "unreachable" not in node.log
    assert node.metric("breaker_openings", origin="db") == 0
    getattr(proxy, mend)()
    await_answerer(node, replicated.replica)


def test_a_proof_does_not_pass_to_another_server_at_the_same_address(
    replicated, start_node, start_proxy, request
):
    stranger = request.getfixturevalue(f"{replicated.kind}_server")
    stranger.execute(f"CREATE DATABASE {replicated.name}")
    proxy = start_proxy(replicated.replica.port)
    node = start_node(configure(replicated, [proxy.port], double_delete="1s"))
    await_answerer(node, replicated.replica)
    proxy.target_port = stranger.port
    proxy.cut()
    assert set(answerers(node, WINDOW_S)) == {replicated.port}
    assert "not a standby" in node.log or "nothing shows it to be a replica" in node.log


@pytest.mark.parametrize("replicated", ["postgres"], indirect=True)
def test_a_promoted_copy_and_its_standby_are_not_used(replicated, start_node):
    with serving(PostgresStandby(replicated.server)) as copy:
        copy.execute("SELECT pg_promote()", "SELECT pg_switch_wal()")
        with serving(PostgresStandby(copy)) as standby:
            node = start_node(configure(replicated, [copy.port, standby.port]))
            assert set(answerers(node, 2 * WINDOW_S)) == {replicated.port}
            assert "not a standby" in node.log and "nothing shows" in node.log


@pytest.mark.parametrize("replicated", ["mysql"], indirect=True)
def test_a_server_beyond_the_primary_is_not_used(replicated, start_node, mysql_server):
    if not mysql_server.is_mariadb:
        pytest.skip("MySQL's GTIDs name their server")
    mysql_server.execute(f"CREATE DATABASE {replicated.name}",
                         f"SET GLOBAL gtid_slave_pos = '0-{replicated.port}-1000000'")
    node = start_node(configure(replicated, [mysql_server.port]))
    wait_until(lambda: answerer(node) and "nothing shows" in node.log)
    mysql_server.execute("SET GLOBAL gtid_slave_pos = ''")


def test_check_reports_each_replica(replicated, tmp_path):
    def finding(*ports):
        return check(tmp_path, configure(replicated, ports, double_delete="1s"))

    assert finding().startswith("ok") and "caught up" in finding()
    assert finding(free_port()).startswith("error")
    assert finding(replicated.port).startswith("error")
    replicated.replica.disconnect()
    replicated.execute("DELETE FROM product")
    assert "lags by over 1000ms" in finding()


@pytest.mark.parametrize("origin, cause", [
    ("url: 'sqlite:a', replicas: 'sqlite:b'", "only for PostgreSQL and MySQL"),
    ("url: 'mysql://localhost/a', replicas: 'postgres://localhost/a'", "must begin mysql://"),
    ("url: 'mysql://localhost/a', replicas: ['mysql://localhost/b']", "the same database"),
    ("url: 'mysql://localhost/a', replicas: 'mysql://localhost', double_delete: 0s", "cannot be 0"),
    ("url: 'mysql://localhost/a', replicas: 'mysql://localhost?x=1'", "no option 'x'"),
])
def test_replicas_that_cannot_work_are_refused(tmp_path, origin, cause):
    (tmp_path / "seawall.yaml").write_text(f"origins: {{db: {{{origin}}}}}")
    done = seawall("check", "--offline", "-c", tmp_path / "seawall.yaml")
    assert done.returncode == 1 and cause in done.stdout + done.stderr
