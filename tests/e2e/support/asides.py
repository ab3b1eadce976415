"""Nodes with an aside cache, and what their Redis has been asked."""

import json

import pytest

from .process import wait_until


def aside_config(url, top="", **options):
    cache = {"key": "user:{id}", "mode": "aside", **options}
    return f"redis: {url}\nthreads: 2\n{top}caches: {json.dumps({'user': cache})}\n"


def calls(server, *commands):
    statistics = server.client.info("commandstats")
    return sum(statistics.get(f"cmdstat_{name}", {"calls": 0})["calls"] for name in commands)


def source_of(client, key):
    return client.execute_command("SW.GET", key)[3].decode()


def await_copy(client, key, value):
    """Waits until `key` is answered from memory, with this value."""

    def is_copied():
        return client.execute_command("SW.GET", key)[1:4:2] == [value, b"memory"]

    wait_until(is_copied, f"a copy of {key} that is {value}")


@pytest.fixture
def start_aside(start_node):
    """`start_aside(url, wait="5s")` starts a node whose cache `user:{id}` has those options."""
    return lambda url, **options: start_node(aside_config(url, **options))
