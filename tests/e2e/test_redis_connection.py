"""Credentials, TLS and mistakes in the URL, as a node's log and `seawall check` report them."""

import re

import pytest

from support.fleet import source_of
from support.node import ROOT, seawall
from support.process import free_port, wait_until

ACL = re.search(r"^ACL SETUSER .*", (ROOT / "docs/redis.md").read_text(), re.M)[0].split()


@pytest.fixture
def check(tmp_path, fleet):
    """Runs `seawall check`, and returns its status and all that it printed."""

    def run(url, *flags):
        (tmp_path / "check.yaml").write_text(fleet.config(url))
        result = seawall("check", "-c", tmp_path / "check.yaml", *flags)
        assert "s3cret" not in result.stdout + result.stderr
        return result.returncode, result.stdout + result.stderr

    return run


def assert_fails(outcome, cause):
    status, output = outcome
    assert status == 1 and cause in output, output


@pytest.mark.parametrize("clustered", [False, True], ids=["standalone", "cluster"])
def test_the_documented_permissions_are_enough(fleet, redis_servers, check, clustered):
    servers = redis_servers.cluster(2).primaries if clustered else [redis_servers.standalone()]
    for server in servers:
        server.call(*ACL)
    url = f"redis://seawall:PASSWORD@{servers[0].address}"
    assert check(url)[0] == 0
    assert [server.client.dbsize() for server in servers] == [0] * len(servers)

    first, second = fleet.start(url, double_delete="10ms")
    assert [source_of(node, "product:1") for node in (first, second)] == ["origin", "redis"]
    first.client.delete(*fleet.update("new"))
    first.client.execute_command("SW.CLEAR", "other")
    fleet.assert_fresh()
    assert [server.call("ACL", "LOG") for server in servers] == [[]] * len(servers)


def test_check_names_the_commands_that_the_user_lacks(redis_server, check):
    redis_server.call(*ACL, "-xadd", "-time")
    assert_fails(check(f"redis://seawall:PASSWORD@{redis_server.address}"), "TIME, XADD")


def test_a_wrong_password_is_logged_once_and_never_shown(fleet, redis_servers):
    server = redis_servers.standalone(requirepass="other")
    node = fleet.add(f"redis://:s3cret@{server.address}")
    assert node.client.get("product:1") == b"product 1"
    wait_until(lambda: server.client.info()["total_connections_received"] >= 7)
    assert node.log.count("WRONGPASS") == 1 and "s3cret" not in node.log
    server.client.config_set("requirepass", "s3cret")
    fleet.settle()


def test_check_names_why_a_server_will_not_do(redis_servers, check):
    group = redis_servers.sentinels()
    primary, replica, sentinel = group.primary, group.replica, group.sentinels[0]
    locked = redis_servers.standalone(requirepass="other", rename_command='AUTH ""')
    for url, cause in {
        f"redis://127.0.0.1:{free_port()}": "Connection refused",
        locked.url: "NOAUTH",
        f"redis://:s3cret@{locked.address}": "is unavailable",  # its error may quote the password
        f"{primary.url}/99": "out of range",
        replica.url: "it is a replica",
        sentinel.url: "it is a Sentinel",
        f"redis+sentinel://{sentinel.address}/other": "No such master",
        f"{primary.url},{replica.address}": "not part of a cluster",
    }.items():
        assert_fails(check(url), cause)
    assert check(group.url)[0] == 0


def test_check_names_a_cluster_with_a_dead_shard(redis_servers, check):
    cluster = redis_servers.cluster(2)
    cluster.primaries[1].kill()
    assert_fails(check(cluster.url), "8192 of the cluster's slots")


def test_check_warns_of_a_redis_that_cannot_evict(redis_server, check):
    redis_server.client.config_set("maxmemory", "100mb")
    assert "maxmemory-policy" in check(redis_server.url)[1]
    redis_server.client.config_set("maxmemory-policy", "volatile-lru")
    assert "maxmemory-policy" not in check(redis_server.url)[1]


def test_tls_verifies_the_chain_and_the_name(redis_servers, certificates, check):
    port, options = redis_servers.standalone(certificates).tls_port, certificates.url_options
    assert check(f"rediss://localhost:{port}?{options}")[0] == 0
    assert check(f"rediss://127.0.0.1:{port}?{options}&sni=localhost")[0] == 0
    for url, cause in {
        f"rediss://127.0.0.1:{port}?{options}": "address mismatch",
        f"rediss://localhost:{port}?{options}&sni=other.test": "hostname mismatch",
        f"rediss://localhost:{port}": "certificate refused",
        f"rediss://localhost:{port}?cacert={certificates.authority}": "is unavailable",
    }.items():
        assert_fails(check(url), cause)


def test_mistakes_in_the_url_are_found_offline(check, tmp_path):
    for url, cause in {
        "redis://localhost?cacert=ca.pem": "needs a rediss:// URL",
        "rediss://localhost?verify=no": "unknown option 'verify'",
        "rediss://localhost?cacert=missing.pem": f"{tmp_path}/missing.pem",
    }.items():
        assert_fails(check(url, "--offline"), cause)
