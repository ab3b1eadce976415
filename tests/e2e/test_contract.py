"""Runs tests/contract on real servers of each kind."""

import os
import subprocess

from support.node import BUILD


def assert_keeps_contract(url):
    result = subprocess.run(
        [BUILD / "tests" / "redis_contract"],
        env={**os.environ, "SEAWALL_CONTRACT_REDIS": url},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr


def test_standalone_with_a_password_and_a_database(redis_servers):
    server = redis_servers.standalone(requirepass="secret")
    assert_keeps_contract(f"redis://:secret@{server.address}/3")
    assert list(server.client.info("keyspace")) == ["db3"]


def test_tls_with_a_client_certificate(redis_servers, certificates):
    server = redis_servers.standalone(certificates)
    assert_keeps_contract(f"rediss://localhost:{server.tls_port}?{certificates.url_options}")


def test_sentinel_with_its_own_password(redis_servers):
    sentinels = redis_servers.sentinels(password="watchword")
    assert_keeps_contract(f"{sentinels.url}?sentinel_password=watchword")


def test_cluster(redis_servers):
    assert_keeps_contract(redis_servers.cluster().url)
