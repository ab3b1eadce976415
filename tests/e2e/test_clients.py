"""Unmodified Redis clients, at their default settings."""

import json
import os
import pty
import select
import subprocess

import pytest
import redis

from support.javascript import CLIENTS
from support.process import wait_until


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            timeout=120, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(params=[None, "sesame"], ids=["open", "password"])
def node(request, start_shop):
    return start_shop(password=request.param)


def url_of(node):
    credentials = f"default:{node.password}@" if node.password else ""
    return f"redis://{credentials}127.0.0.1:{node.port}"


@pytest.mark.parametrize("protocol", ["-2", "-3"])
def test_redis_cli_reads_and_invalidates(node, protocol):
    lines = "GET product:1\nMGET name:2 name:3\nDEL name:2\nHGET product:4 name\nGET name:x\n"
    output = run("redis-cli", protocol, "-u", url_of(node), input=lines).stdout.splitlines()
    assert json.loads(output[0]) == {"id": 1, "name": "product 1"}
    assert output[1:5] == ["product 2", "product 3", "1", "product 4"]
    assert output[5].startswith("INVALIDKEY")


def test_interactive_redis_cli_learns_the_commands(shop):
    keyboard, terminal = pty.openpty()
    env = {**os.environ, "TERM": "dumb", "REDISCLI_HISTFILE": os.devnull}
    command = ["redis-cli", "-p", str(shop.port)]
    screen = bytearray()

    def shows(text):
        if select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return text in screen

    with subprocess.Popen(command, stdin=terminal, stdout=terminal, env=env) as cli:
        try:
            os.write(keyboard, b"help sw.clear\nget name:1\n")
            wait_until(lambda: shows(b'"product 1"'), "the reply")
            assert b"Invalidates every key" in screen
        finally:
            cli.kill()
            os.close(keyboard)
            os.close(terminal)


def test_redis_cli_pipes_a_bulk_of_invalidations(shop):
    lines = "".join(f"DEL name:{n}\r\n" for n in range(20_000))
    assert "errors: 0, replies: 20000" in run("redis-cli", "-p", shop.port, "--pipe",
                                              input=lines).stdout


def test_redis_benchmark_runs_without_a_warning(shop):
    result = run("redis-benchmark", "-p", shop.port, "-n", 2000, "-P", 8, "-q", "GET", "name:1")
    assert "requests per second" in result.stdout and result.stderr == ""


def test_redis_py_reads_and_invalidates(sqlite, node):
    client = redis.Redis.from_url(url_of(node) + "/2", client_name="cart")
    assert json.loads(client.get("product:1")) == {"id": 1, "name": "product 1"}
    assert client.mget("name:2", "name:5000") == [b"product 2", None]
    assert client.hgetall("product:3") == {b"id": b"3", b"name": b"product 3"}
    sqlite.execute("UPDATE product SET name = 'new' WHERE id = 2")
    assert client.pipeline().delete("name:2").get("name:2").execute() == [1, b"new"]
    assert client.client_info()["name"] == "cart"
    assert client.command()["get"]["arity"] == 2
    with pytest.raises(redis.ResponseError, match="READTHROUGH"):
        client.set("name:1", "x")
    with pytest.raises(redis.ResponseError, match="INVALIDKEY"):
        client.mget("name:1", "name:x")


def test_redis_py_is_told_of_a_wrong_password(start_shop):
    node = start_shop(password="sesame")
    with pytest.raises(redis.RedisError, match="invalid username-password"):
        node.connect(password="barley").get("name:1")
    with pytest.raises(redis.AuthenticationError):
        node.connect(password=None).get("name:1")


@pytest.mark.parametrize("script", ["ioredis.js", "node-redis.js"])
def test_javascript_clients_read_and_invalidate(node_modules, node, script):
    seen = json.loads(run("node", CLIENTS / script, url_of(node)).stdout)
    assert seen.pop("error").startswith("INVALIDKEY")
    assert seen == {
        "get": "product 1",
        "mget": ["product 2", None],
        "hgetall": {"id": "3", "name": "product 3"},
        "transaction": [1, "product 1"],
        "concurrent": [f"product {n}" for n in range(1, 501)],
    }
    assert node.metric("invalidations", cache="name") == 1


def test_bullmq_runs_its_jobs_through_to_redis(node_modules, any_front):
    result = run("node", CLIENTS / "bullmq.js", any_front.port)
    assert json.loads(result.stdout) == {"results": [n * n for n in range(50)], "workers": 1}
    assert result.stderr == ""


def test_redis_benchmark_runs_its_own_suite_through_to_redis(any_front):
    result = run("redis-benchmark", "-p", any_front.port, "-n", 500, "-P", 4, "-r", 1000, "-q")
    assert result.stdout.count("requests per second") >= 18 and result.stderr == ""
